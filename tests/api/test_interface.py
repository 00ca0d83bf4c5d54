"""The Python interface, through the names that users import."""

import json
import re
import subprocess
import sys
import time
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

import depthid
from depthid.api.clock import FrameClock
from depthid.cli.main import main


def images(folder):
    return [np.array(Image.open(file)) for file in sorted(folder.glob("*.png"))]


@pytest.fixture(scope="module")
def camera(demo):
    return depthid.Camera.load(demo / "visit/camera.toml")


@pytest.fixture(scope="module")
def ada(demo):
    return images(demo / "people/ada")


@pytest.fixture(scope="module")
def home(tmp_path_factory, ada, camera):
    gallery = depthid.GalleryFile(tmp_path_factory.mktemp("api") / "home.gallery")
    gallery.enroll("ada", ada, camera)
    return gallery


def test_the_manuals_examples_print_what_it_says(demo, tmp_path, monkeypatch, capsys):
    page = (demo.parent / "docs/python.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?s)```python\n(.*?)```\n\n```text\n(.*?)```", page)
    assert len(examples) == page.count("```python") > 0
    (tmp_path / "demo").symlink_to(demo)
    monkeypatch.chdir(tmp_path)
    scope = {}
    for code, printed in examples:
        exec(code, scope)
        assert capsys.readouterr().out == printed


def test_importing_loads_no_library_and_every_name_is_there():
    program = "import sys, depthid; print([m for m in sys.modules if m.startswith(('depthid.', 'numpy'))])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
    assert [getattr(depthid, name).__name__ for name in depthid.__all__] == depthid.__all__
    assert not hasattr(depthid, "Pipelines")


def test_a_fast_loop_gives_what_identify_prints(demo, camera, home, capsys):
    assert main(["identify", str(demo / "visit"), "--gallery", str(home.path), "--json"]) == 0
    printed = [json.loads(line)["faces"] for line in capsys.readouterr().out.splitlines()]
    pipeline = depthid.Pipeline(home)
    results = [[asdict(face) for face in pipeline.process(depth, camera)] for depth in images(demo / "visit")]
    assert json.loads(json.dumps(results)) == printed
    assert {face["person"] for faces in results for face in faces} == {"ada", None}


FORMS = {
    "read-only": (lambda mm: np.frombuffer(mm.tobytes(), mm.dtype).reshape(mm.shape), 0.001),
    "unaligned": (lambda mm: np.frombuffer(b"." + mm.tobytes(), mm.dtype, offset=1).reshape(mm.shape), 0.001),
    "strided": (lambda mm: np.repeat(mm, 2, axis=1)[:, ::2], 0.001),
    "by columns": (np.asfortranarray, 0.001),
    "big-endian": (lambda mm: mm.astype(">u2"), 0.001),
    "one channel": (lambda mm: mm[..., None], 0.001),
    "a batch of one": (lambda mm: mm[None], 0.001),
    "lists": (np.ndarray.tolist, 0.001),
    "negative for none": (lambda mm: np.where(mm > 0, mm.astype(np.int16), -1), 0.001),
    "masked": (lambda mm: np.ma.masked_array(np.where(mm > 0, mm, 500), mm == 0), 0.001),
    "micrometres": (lambda mm: mm.astype(np.int64) * 1000, 1e-6),
    "float millimetres": (lambda mm: mm.astype(np.float32), 0.001),
    "half floats": (lambda mm: mm.astype(np.float16), 0.001),
    "metres": (lambda mm: np.where(mm > 0, mm / 1000, np.nan), 1),
    "metres from a millimetre camera": (lambda mm: np.where(mm > 0, mm / 1000, np.inf).astype(">f4"), 0.001),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_array_gives_the_same_face(ada, camera, home, form):
    convert, unit = FORMS[form]
    plain, other = depthid.Pipeline(home), depthid.Pipeline(home)
    for number, depth in enumerate(ada[:4]):
        (expected,) = plain.process(depth, camera, time=number / 30)
        (face,) = other.process(convert(depth), replace(camera, depth_unit_m=unit), time=number / 30)
        assert face.nose == pytest.approx(expected.nose, abs=0.001)
    assert face.person == expected.person == "ada"


@pytest.mark.parametrize(
    ("convert", "unit", "cause"),
    [
        (lambda mm: mm, 1, "integers.*depth_unit_m=0.001"),
        (lambda mm: mm.astype(float), 1, "m away.*depth_unit_m=0.001"),
        (lambda mm: mm.astype(np.uint8), 0.001, "8-bit"),
        (lambda mm: np.dstack([mm] * 3), 0.001, r"shape \(\d+, \d+, 3\)"),
        (lambda mm: np.ones((5000, 3)), 0.001, "point cloud"),
        (lambda mm: mm.ravel(), 0.001, "rows by columns"),
        (lambda mm: mm[:0], 0.001, r"shape \(0, "),
        (lambda mm: np.broadcast_to(mm[0, 0], (10**5, 10**5)), 0.001, "up to 8,388,608 pixels"),
        (lambda mm: mm > 0, 0.001, "array of bool"),
        (lambda mm: [[1, 2], [3]], 0.001, "cannot be read as an array"),
        (lambda mm: None, 0.001, "NoneType"),
        (lambda mm: "frame.png", 0.001, "depth is str"),
    ],
)
def test_wrong_depth_is_refused_with_its_cause(ada, camera, convert, unit, cause):
    with pytest.raises(depthid.DepthidError, match=cause):
        depthid.Pipeline().process(convert(ada[0]), replace(camera, depth_unit_m=unit))


def test_other_wrong_arguments_are_refused_with_their_cause(ada, camera, home, tmp_path):
    for call, cause in (
        (lambda: depthid.Camera(fx=3.6, fy=525, depth_unit_m=0.001), "`fx`.*in pixels"),
        (lambda: depthid.Camera(fx=525, fy=np.nan, depth_unit_m=0.001), "`fy`"),
        (lambda: depthid.Camera(fx=525, fy=525, depth_unit_m=1000), "`depth_unit_m`"),
        (lambda: depthid.Camera.load("no-such"), "no-such"),
        (lambda: depthid.Pipeline(tmp_path / "absent.gallery"), "absent.gallery"),
        (lambda: depthid.Pipeline(tmp_path), re.escape(str(tmp_path))),
        (lambda: depthid.Pipeline().process(ada[0], replace(camera, width=640)), "640"),
        (lambda: depthid.Pipeline(camera), "path"),
        (lambda: depthid.Pipeline(rotation=45), "rotation is 45"),
        (lambda: depthid.Pipeline().process(ada[0], np.eye(3)), "depthid.Camera"),
        (lambda: depthid.Pipeline().process(ada[0], camera, time=np.nan), "seconds"),
        (lambda: home.enroll("ben", ada[0], camera), "several depth images"),
        (lambda: home.enroll("ben", [], camera), "no usable face"),
        (lambda: home.enroll(7, ada, camera), "must be text"),
    ):
        with pytest.raises(depthid.DepthidError, match=cause):
            call()


def test_a_mirrored_camera_gives_the_same_face(ada, camera):
    mirror = replace(camera, cx=ada[0].shape[1] - 1 - camera.cx, mirrored=True)
    assert depthid.Pipeline().process(ada[0][:, ::-1], mirror) == depthid.Pipeline().process(ada[0], camera) != []


def test_intrinsics_may_come_from_a_numpy_matrix(ada, camera):
    fx, fy = np.array([camera.fx, camera.fy], np.float32)
    assert depthid.Pipeline().process(ada[0], depthid.Camera(fx=fx, fy=fy, depth_unit_m=0.001))


@given(
    arrays.arrays(
        st.sampled_from(["<f2", "<f4", ">f8", "<f8", "<u2", "<i2", "<i4", "<u8", "<i8"]),
        arrays.array_shapes(min_dims=2, max_dims=2, min_side=4, max_side=40),
    ),
    st.sampled_from([50, 525, 50_000]),
)
def test_arbitrary_values_show_no_face_and_stay_unchanged(depth, focal_length):
    before = depth.tobytes()
    assert depthid.Pipeline().process(depth, depthid.Camera(fx=focal_length, fy=focal_length, depth_unit_m=0.001)) == []
    assert depth.tobytes() == before


def test_the_clock_counts_pauses_but_neither_work_nor_haste():
    now = 100.0
    clock, times = FrameClock(lambda: now), []
    for pause, work in ((0, 20), (0.001, 0), (0.2, 0), (-3600, 0), (60, 0)):
        now += pause
        times.append(clock.next_time())
        now += work
        clock.finished(times[-1])
    assert np.diff(times) == pytest.approx([1 / 30, 0.2, 1 / 30, 60])


def test_a_pause_a_reset_or_another_camera_ends_a_track(ada, camera):
    pipeline = depthid.Pipeline()

    def track(lens=camera, **options):
        return pipeline.process(ada[0], lens, **options)[0].track

    assert [track(), track(replace(camera))] == [1, 1]
    time.sleep(1.05)  # the interface's own clock is what is tested
    assert [track(), track(time=500), track(time=500.5), track(time=502)] == [2, 3, 3, 4]
    pipeline.reset()
    assert [track(), track(replace(camera, fx=camera.fx + 1))] == [5, 6]


def test_enrolment_is_guarded_and_changes_reach_a_pipeline_on_reload(demo, ada, camera, tmp_path):
    def through_one_buffer(frames):
        buffer = np.empty_like(frames[0])
        for depth in frames:
            buffer[:] = depth
            yield buffer

    def named():
        pipeline.reload()
        return {face.person for depth in ada[:6] for face in pipeline.process(depth, camera)} - {None}

    gallery = depthid.GalleryFile(tmp_path / "home.gallery")
    assert gallery.names() == []
    enrolment = gallery.enroll("ada", through_one_buffer(ada), camera)
    assert (enrolment.name, enrolment.views > 9, enrolment.notices) == ("ada", True, ())
    saved = gallery.path.read_bytes()
    with pytest.raises(depthid.DepthidError, match='not the face enrolled as "ada"'):
        gallery.enroll("ada", np.stack(images(demo / "stranger")), camera)
    with pytest.raises(depthid.DepthidError, match="byte order"):
        gallery.enroll("ada", through_one_buffer([depth.byteswap() for depth in ada[:3]]), camera)
    assert gallery.path.read_bytes() == saved
    pipeline = depthid.Pipeline(gallery)
    gallery.rename("ada", "Zoë")
    assert (gallery.names(), named()) == (["Zoë"], {"Zoë"})
    gallery.remove("zoë")
    assert (gallery.names(), named()) == ([], set())
