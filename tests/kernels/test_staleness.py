"""Compiled code is used only while it is what the source says, and is kept for as long as it is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import depthid

SCALE = """
from depthid import sizes
from depthid.kernels.kernel import Kernel
from depthid.parts import shifted
from depthid.sizes import TABLE

@Kernel
def scale(x: int) -> int:
    return shifted(x) * sizes.REGIONS + TABLE[1500]
"""
PARTS = """
from depthid.kernels.kernel import inline
from depthid.sizes import BASE

SHIFT = BASE + 1

@inline
def shifted(x):
    return x + SHIFT
"""
SIZES = "import numpy as np\nREGIONS = 32\nBASE = 1\nUNUSED = 7\nTABLE = np.zeros(3000, int)\nTABLE[1500] = 5\n"
NAME = "from depthid.kernels.kernel import build_name; print(build_name())"


@pytest.fixture
def package(tmp_path):
    """The real machinery around one small kernel."""
    real, copy = Path(depthid.__file__).parent, tmp_path / "depthid"
    shutil.copytree(real / "kernels", copy / "kernels", ignore=shutil.ignore_patterns("built_*", "__pycache__"))
    shutil.copy(real / "errors.py", copy)
    for name, text in {"__init__": "", "scale": SCALE, "parts": PARTS, "sizes": SIZES}.items():
        (copy / f"{name}.py").write_text(text)
    return copy


def python(package, program):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    return subprocess.check_output([sys.executable, "-B", "-c", program], env=environment, text=True).strip()


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_whatever_is_compiled_in_renames_the_build(package):
    names = [python(package, NAME)]
    for file, old, new in [
        ("sizes.py", "REGIONS = 32", "REGIONS = 33"),
        ("sizes.py", "BASE = 1", "BASE = 2"),
        ("sizes.py", "] = 5", "] = 6"),
        ("parts.py", "x + SHIFT", "x - SHIFT"),
        ("scale.py", "x: int", "x: float"),
    ]:
        edit(package / file, old, new)
        names.append(python(package, NAME))
    assert len(set(names)) == len(names)


def test_other_code_and_a_move_into_a_sub_package_keep_the_build(package):
    before = python(package, NAME)
    edit(package / "sizes.py", "UNUSED = 7", "UNUSED = 8")
    edit(package / "scale.py", "@Kernel", "def other():\n    pass\n\n# A comment.\n@Kernel")
    (package / "a/b").mkdir(parents=True)
    (package / "scale.py").rename(package / "a/b/moved.py")
    assert python(package, NAME) == before


def test_the_jits_cache_follows_a_constant_in_another_module(package):
    program = "from depthid.scale import scale; print(scale(1), len(scale.jit.stats.cache_hits))"
    assert python(package, program) == "101 0"
    assert python(package, program) == "101 1"
    edit(package / "sizes.py", "REGIONS = 32", "REGIONS = 10")
    assert python(package, program) == "35 0"
