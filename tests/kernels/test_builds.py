import json
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.identity.index import code_norms
from depthid.kernels import kernel
from depthid.kernels.build import build
from depthid.kernels.kernel import all_kernels

IDENTIFY = """
import sys
from depthid.cli.main import main
from depthid.kernels import kernel
if sys.argv[1] == "jit":
    kernel.ahead_of_time_build = lambda: None
main(sys.argv[2:])
print("numba" in sys.modules, file=sys.stderr)
"""


@pytest.fixture(scope="module")
def built():
    if not kernel.ahead_of_time_build():
        build()
        kernel.ahead_of_time_build.cache_clear()
    return kernel.ahead_of_time_build()


def test_both_builds_give_the_same_results_and_only_one_needs_numba(built, demo, tmp_path):
    gallery = str(tmp_path / "home.gallery")
    assert main(["gallery", "export", str(demo / "people"), "--gallery", gallery]) == 0
    faces = {}
    for which, imports_numba in (("jit", "True"), ("ahead", "False")):
        command = [sys.executable, "-c", IDENTIFY, which, "identify", demo / "visit", "--gallery", gallery, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert done.stderr.splitlines()[-1] == imports_numba
        faces[which] = [face for line in done.stdout.splitlines() for face in json.loads(line)["faces"]]
    assert {face["person"] for face in faces["jit"]} == {"ada", "ben", "cy", None}
    for jit, ahead in zip(faces["jit"], faces["ahead"], strict=True):
        for key in ("track", "best", "person", "unknown"):
            assert jit[key] == ahead[key]
        assert jit["confidence"] == pytest.approx(ahead["confidence"], abs=0.02)
    # On some processors the builds round sums differently, which now and then ends a fit one step apart.
    gaps = np.abs(np.subtract(*([face["nose"] for face in own] for own in faces.values()))).max(1)
    assert np.median(gaps) == 0
    assert gaps.max() < 0.001


def test_every_kernel_is_in_the_build(built):
    assert len(all_kernels()) > 15
    assert [each.name for each in all_kernels() if not hasattr(built, each.name)] == []


def test_another_processor_finds_only_the_portable_build(monkeypatch, tmp_path):
    own, portable = (tmp_path / f"{kernel.build_name(portable=each)}{EXTENSION_SUFFIXES[0]}" for each in (False, True))
    found = kernel.all_kernels()
    monkeypatch.setattr(kernel, "all_kernels", lambda: found)
    monkeypatch.setattr(kernel, "FOLDER", tmp_path)
    own.touch()
    assert kernel.build_file() == own
    monkeypatch.setattr(kernel, "_processor", lambda: ["aarch64", "CPU part\t: 0xd08"])
    assert kernel.ahead_of_time_build.__wrapped__() is None
    portable.touch()
    assert (kernel.build_file(), kernel.build_file(portable=True)) == (None, portable)


@pytest.mark.parametrize(
    "codes", [np.zeros((2, 32, 32), np.int16), np.zeros((2, 32), np.int8), np.zeros((2, 32, 64), np.int8)[..., ::2]]
)
def test_an_array_of_another_kind_never_reaches_a_kernel(codes):
    with pytest.raises(TypeError, match="argument 0 must be a contiguous 3-D int8"):
        code_norms(codes, np.zeros((2, 32), np.int32))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_sandboxed_daemon_without_kernels_says_what_to_run(tmp_path):
    program = """
import ctypes, sys
from depthid.cli.main import main
from depthid.kernels import kernel
kernel.ahead_of_time_build = lambda: None
PR_SET_MDWE = 65  # what systemd's MemoryDenyWriteExecute sets
sys.exit(77 if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (1, 0, 0, 0))) else main(sys.argv[1:]))
"""
    command = [sys.executable, "-c", program, "run", "--source", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert done.returncode == 1
    assert done.stderr.endswith('forbids compiling them. Run the installer again: "sudo systemd/install.py".\n')
