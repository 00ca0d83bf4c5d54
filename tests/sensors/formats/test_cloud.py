import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.people import Roster
from depthid.identity.pipeline import Pipeline
from depthid.sensors.formats.cloud import read_points
from depthid.sensors.frame import Camera
from depthid.sensors.sources import read_frame
from tests.sensors.samples import pcd, png, points_of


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


def test_millimetres_are_not_taken_for_metres(tmp_path):
    with pytest.raises(DepthidError, match="Scale its coordinates to metres"):
        read_frame(pcd(tmp_path / "0.pcd", scattered(0.005) * 1000))


@pytest.mark.parametrize(
    ("name", "count"), [("bun0", 397), ("colored_cloud", 1000), ("object_template_0", 1397), ("office1", 254_456)]
)
def test_what_pcl_writes(shared, name, count):
    path = shared / f"data/formats/{name}.pcd"
    points, rendered = read_points(path), seen(path)
    assert points.shape == (count, 3)
    np.testing.assert_allclose(np.ptp(rendered, axis=0), np.ptp(points, axis=0), atol=0.03)
    if name == "office1":
        assert read_frame(path).camera == Camera(525, 525, 320, 240)


def test_face_crops_stored_as_the_thesis_did_are_recognised(demo, models, tmp_path):
    """Cut out with a cube, turned to the front, moved to the origin, and in no order."""
    people = import_people(models, demo / "people", None, [])
    pipeline = Pipeline(models, Roster.of(people))
    for name in ("ada", "ben", "cy"):
        frame = read_frame(sorted(demo.glob(f"people/{name}/*.png"))[7])
        pipeline.reset()
        pose = pipeline.observe(frame)[0].face.pose
        points = points_of(frame).reshape(-1, 3) - pose.nose
        crop = np.random.default_rng(0).permutation(points[np.abs(points).max(axis=1) < 0.1]) @ pose.rotation
        pipeline.reset()
        (sighting,) = pipeline.observe(read_frame(pcd(tmp_path / "0.pcd", crop - crop.min(axis=0))))
        assert sighting.best.name == name
