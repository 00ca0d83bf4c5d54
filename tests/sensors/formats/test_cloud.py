import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.formats.cloud import read_points
from depthid.sensors.frame import Frame, Intrinsics
from depthid.sensors.sources import open_clips, read_frame
from tests.sensors.samples import pcd, ply, png, points_of


def hill(x, y):
    return 0.75 - 0.03 * np.exp(-(x * x + y * y) / 0.03**2) + 0.2 * x


def scattered(spacing, seed=0):
    """Points of the hill, on no pixel grid and in no order."""
    rng = np.random.default_rng(seed)
    x, y = np.mgrid[-0.06:0.06:spacing, -0.06:0.06:spacing].reshape(2, -1)
    x, y = rng.permutation(np.stack([x, y], axis=1) + rng.uniform(-0.25, 0.25, (len(x), 2)) * spacing).T
    return np.stack([x, y, hill(x, y)], axis=1)


def seen(path):
    points = points_of(read_frame(path)).reshape(-1, 3)
    return points[np.isfinite(points[:, 2])]


def test_an_organised_cloud_gives_back_its_image_and_intrinsics(folder):
    original = read_frame(png(folder / "0.png"))
    frame = read_frame(pcd(folder / "0.pcd", points_of(original)))
    assert frame.camera == original.camera
    np.testing.assert_allclose(frame.depth(), original.depth(), atol=1e-6)


@settings(max_examples=8)
@given(spacing=st.floats(0.001, 0.005), seed=st.integers(0, 99))
def test_scattered_points_become_their_surface_with_no_holes_and_no_fringe(tmp_path_factory, spacing, seed):
    x, y, z = seen(pcd(tmp_path_factory.mktemp("cloud") / "0.pcd", scattered(spacing, seed))).T
    assert np.percentile(np.abs(z - hill(x, y)), 99) < 0.0005
    assert np.sum((z / 525) ** 2) == pytest.approx(0.12**2, rel=0.1)


def test_a_crop_moved_to_the_origin_keeps_its_shape_and_size(tmp_path):
    points = scattered(0.0015)
    rendered = seen(pcd(tmp_path / "0.pcd", points - points.min(axis=0)))
    assert rendered[:, 2].min() == pytest.approx(0.7, abs=0.001)
    np.testing.assert_allclose(np.ptp(rendered, axis=0), np.ptp(points, axis=0), atol=0.003)


def test_a_nearer_surface_hides_a_farther_one(tmp_path):
    front = scattered(0.003)
    x, y, z = seen(pcd(tmp_path / "0.pcd", np.vstack([front * 1.1, front]))).T
    assert np.abs(z - hill(x, y)).max() < 0.002


def test_a_cloud_with_no_reading_is_an_empty_frame(tmp_path):
    assert not read_frame(pcd(tmp_path / "0.pcd", np.full((4, 5, 3), np.nan))).values.any()
    assert not read_frame(pcd(tmp_path / "0.pcd", np.zeros((0, 3)))).values.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-12], "holds 2 of its 3 points"),
        (lambda data: data.replace(b"x y z", b"a b c"), "not a point cloud"),
        (lambda data: data.replace(b"POINTS 3", b"POINTS 3000000000"), "the limit is"),
        (lambda data: data.replace(b"COUNT 1", b"COUNT 1000000000"), "values a point"),
        (lambda data: b"ply\n", "no PCD header"),
    ],
)
def test_a_bad_cloud_names_the_cause(tmp_path, change, cause):
    path = pcd(tmp_path / "0.pcd", np.eye(3))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(DepthidError, match=cause):
        read_frame(path)


def test_text_with_any_spacing(tmp_path):
    header = pcd(tmp_path / "0.pcd", np.eye(3)[:2]).read_bytes().partition(b"binary")[0].replace(b"\n", b"\r\n")
    (tmp_path / "0.pcd").write_bytes(header + b"ascii\r\n0.5\t0  1 \r\n nan nan nan\r\n\r\n")
    assert read_points(tmp_path / "0.pcd").tolist() == [[0.5, 0, 1]]


def view(focal=570.3, centre=(40.5, 30)):
    """What a sensor sees of the hill, with a hole."""
    rows, columns = np.indices((60, 80))
    depth = hill((columns - 40) / 700, (rows - 20) / 700)
    depth[5:9, 10:30] = 0
    return points_of(Frame.of_depth(depth, Intrinsics(focal, focal, *centre)))


def listed(cloud):
    points = cloud.reshape(-1, 3)
    return points[np.isfinite(points[:, 2])]


GUISES = {
    "as it is": lambda p: p,
    "millimetres": lambda p: p * 1000,
    "centimetres": lambda p: p * 100,
    "opengl": lambda p: p * [1, -1, -1],
    "ros": lambda p: p[..., [2, 0, 1]] * [1, -1, -1],
    "blender in millimetres": lambda p: p[..., [0, 2, 1]] * [1000, 1000, -1000],
}


@pytest.mark.parametrize("guise", GUISES)
@pytest.mark.parametrize("stray", [None, (0, 0, 0.1), (0.2, 0, -3), (90, 0, 0.01), (1e30, 0, np.inf)], ids=str)
@pytest.mark.parametrize("organised", [True, False])
def test_units_axes_and_stray_points_change_nothing(tmp_path, guise, stray, organised):
    cloud = view()
    if stray:
        cloud[6, 12] = stray
    written = GUISES[guise](cloud if organised else np.random.default_rng(0).permutation(listed(cloud)))
    np.testing.assert_allclose(seen(pcd(tmp_path / "0.pcd", written)), listed(view()), atol=1e-5)


@settings(max_examples=20)
@given(st.floats(320, 1400), st.floats(0, 80), st.floats(0, 60))
def test_the_grid_of_any_lens_is_found_again(tmp_path_factory, focal, cx, cy):
    points = listed(view(focal, (cx, cy)))
    found = seen(pcd(tmp_path_factory.mktemp("cloud") / "0.pcd", points))
    np.testing.assert_allclose(found, points, atol=0.26 * 0.8 / focal)
    np.testing.assert_allclose(found[:, 2], points[:, 2], atol=1e-6)


def test_an_organised_cloud_with_y_up_is_upright(tmp_path):
    np.testing.assert_allclose(seen(pcd(tmp_path / "0.pcd", view() * [1, -1, 1])), listed(view()), atol=1e-5)


def test_a_crop_at_the_origin_in_millimetres_with_a_stray_point(tmp_path):
    crop = scattered(0.003) - [0, 0, 0.75]
    clean = seen(pcd(tmp_path / "0.pcd", crop))
    np.testing.assert_allclose(seen(pcd(tmp_path / "0.pcd", np.vstack([crop, [0, 2, -1]]) * 1000)), clean, atol=3e-4)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("kind", ["float32", "double"])
def test_ply(tmp_path, encoding, kind, caplog):
    points = listed(view())
    path = ply(tmp_path / "0.ply", points * [1, -1, -1], encoding, kind)
    np.testing.assert_allclose(seen(path), points, atol=1e-5)
    assert caplog.messages == [f"{tmp_path}: took the points as y up and z backwards."]


def test_an_array_of_points_is_a_cloud(tmp_path):
    for cloud in (view(), listed(view())):
        np.save(tmp_path / "0.npy", cloud)
        np.testing.assert_allclose(seen(tmp_path / "0.npy"), listed(view()), atol=1e-5)


def test_a_ply_beside_images_is_no_frame_of_their_clip(folder):
    png(folder / "0.png")
    ply(folder / "scene.ply", np.eye(3))
    assert [frame.name for clip in open_clips(folder) for frame in clip.frames()] == [str(folder / "0.png")]


@pytest.mark.parametrize(
    "header",
    [
        "# .PCD v.5\nVERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\n",
        "# .PCD v.6\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 2\nHEIGHT 1\nPOINTS 2\n",
        "COLUMNS x y z\nPOINTS 2\n",
        "\ufeffFIELDS x y z\r\nWIDTH 2\r\n",
    ],
)
def test_older_headers(tmp_path, header):
    for body in (b"DATA ascii\n1 2 3\n4 5 6\n", b"DATA binary\n" + np.arange(1, 7, dtype="<f4").tobytes()):
        (tmp_path / "0.pcd").write_bytes(header.encode() + body)
        assert read_points(tmp_path / "0.pcd").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypcd4", None)
    with pytest.raises(DepthidError, match=r'0\.pcd needs a reader .* "formats" extra'):
        read_frame(pcd(tmp_path / "0.pcd", np.eye(3)))


@pytest.mark.parametrize(
    ("name", "count"), [("bun0", 397), ("colored_cloud", 1000), ("object_template_0", 1397), ("office1", 254_456)]
)
def test_what_pcl_writes(shared, name, count):
    path = shared / f"data/formats/{name}.pcd"
    points, rendered = read_points(path), seen(path)
    assert points.shape == (count, 3)
    np.testing.assert_allclose(np.ptp(rendered, axis=0), np.ptp(points, axis=0), atol=0.03)
    if name == "office1":
        assert read_frame(path).camera == Intrinsics(525, 525, 320, 240)


def test_face_crops_stored_as_the_thesis_did_are_recognised(demo, models, tmp_path):
    """Cut out with a cube, turned to the front, moved to the origin, and in no order."""
    people = import_people(models, demo / "people", None, [])
    pipeline = Recogniser(models, Roster.of(people))
    for name in ("ada", "ben", "cy"):
        frame = read_frame(sorted(demo.glob(f"people/{name}/*.png"))[7])
        pipeline.reset()
        pose = pipeline.observe(frame)[0].face.pose
        points = points_of(frame).reshape(-1, 3) - pose.nose
        crop = np.random.default_rng(0).permutation(points[np.abs(points).max(axis=1) < 0.1]) @ pose.rotation
        pipeline.reset()
        (sighting,) = pipeline.observe(read_frame(pcd(tmp_path / "0.pcd", crop - crop.min(axis=0))))
        assert sighting.best.name == name
