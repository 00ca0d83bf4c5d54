"""The pipeline on emulated Cortex-A72 and A76 cores, from kernels compiled on them."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.board.arm import PI_3, PIS

pytestmark = pytest.mark.board

VECTOR = r"\s+v\d+\.(4s|2d|8h|16b)"


@pytest.fixture(scope="module", params=PIS, ids=lambda pi: pi.core)
def pi(request):
    return request.param.prepare()


def here(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def sightings(python, demo, gallery):
    python("-m", "depthid", "gallery", "export", demo / "people", "--gallery", gallery)
    lines = python("-m", "depthid", "identify", demo / "visit", "--gallery", gallery, "--json").splitlines()
    return [json.loads(line)["faces"] for line in lines]


def test_enrolment_and_a_visit_give_the_same_decisions_as_on_this_machine(pi, demo, tmp_path):
    ours, theirs = sightings(here, demo, tmp_path / "here"), sightings(pi.python, demo, tmp_path / "there")

    def decisions(frames):
        return [[(face["track"], face["person"]) for face in faces] for faces in frames]

    assert {face["person"] for faces in theirs for face in faces} == {"ada", "ben", "cy", None}
    assert decisions(theirs) == decisions(ours)
    noses = [[value for faces in frames for face in faces for value in face["nose"]] for frames in (ours, theirs)]
    assert noses[1] == pytest.approx(noses[0], abs=0.002)


def test_portable_kernels_from_a_cortex_a76_run_on_a_cortex_a53(demo, tmp_path):
    for board in (PIS[1], PI_3):
        board.copy_checkout()
    for build in PI_3.folder.glob("depthid/kernels/built_*"):
        build.unlink()  # an estimate leaves this core's own, which would be preferred
    portable = shutil.copy(PIS[1].compile("--portable"), PI_3.folder / "depthid/kernels")
    loaded = "from depthid.kernels.kernel import ahead_of_time_build; print(ahead_of_time_build().__file__)"
    assert PI_3.python("-c", loaded).strip() == portable
    theirs = sightings(PI_3.python, demo, tmp_path / "there")
    assert {face["person"] for faces in theirs for face in faces} == {"ada", "ben", "cy", None}


def loops_of(pi, kernel):
    return "\n".join(loop for function in pi.functions() if function.kernel == kernel for loop in function.loops())


@pytest.mark.parametrize("kernel", ["fit_face", "resample", "describe_regions", "project"])
def test_the_hot_loops_use_neon(pi, kernel):
    assert re.search(rf"f(mla|mul|add){VECTOR}", loops_of(pi, kernel))


def test_the_search_uses_sdot_where_there_is_one(pi):
    loops = loops_of(pi, "nearest_views")
    assert bool(re.search(rf"sdot{VECTOR}", loops)) == (pi.core == "cortex-a76")
    assert re.search(rf"(sdot|smull){VECTOR}", loops)
