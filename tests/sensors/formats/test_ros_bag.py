import io
import struct
import sys

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from depthid.errors import DepthidError
from depthid.sensors.frame import Intrinsics
from depthid.sensors.sources import open_clips
from tests.sensors.samples import CAMERA, MILLIMETRES

DEPTH, INFO = "/camera/depth/image_rect_raw", "/camera/depth/camera_info"


def image(values=MILLIMETRES, encoding="16UC1", padding=0):
    rows = np.pad(values, ((0, 0), (0, padding))).astype(values.dtype)
    fields = {"height": len(values), "width": values.shape[1], "encoding": encoding, "step": rows.strides[0]}
    return "Image", fields | {"is_bigendian": int(values.dtype.byteorder == ">"), "data": rows.view("u1").ravel()}


def compressed(values, encoding, gain=0, offset=0):
    stream = io.BytesIO()
    Image.fromarray(values).save(stream, "PNG")
    data = np.frombuffer(struct.pack("<iff", 0, gain, offset) + stream.getvalue(), "u1")
    return "CompressedImage", {"format": f"{encoding}; compressedDepth png", "data": data}


def info(fx=500.0, size=(8, 6)):
    matrices = {"d": np.zeros(5), "k": np.array([fx, 0, 3, 0, 510, 2, 0, 0, 1]), "r": np.zeros(9), "p": np.zeros(12)}
    fields = {"width": size[0], "height": size[1], "distortion_model": "", "binning_x": 0, "binning_y": 0}
    return "CameraInfo", fields | matrices


def cloud():
    rows, columns = np.indices(MILLIMETRES.shape)
    z = MILLIMETRES / 1000
    data = np.dstack([(columns - 3) * z / 500, (rows - 2) * z / 510, z, z]).astype("<f4").view("u1").ravel()
    layout = {"height": 6, "width": 8, "is_bigendian": False, "point_step": 16, "row_step": 128, "is_dense": False}
    return "PointCloud2", layout | {"data": data}


def write_bag(path, topics, count=3, storage="SQLITE3"):
    """ROS 1 if the name ends in .bag. A message comes every 0.1 s on each topic."""
    first = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if first else Stores.ROS2_HUMBLE)
    serialise, types = store.serialize_ros1 if first else store.serialize_cdr, store.types
    plugin = rosbag2.StoragePlugin[storage]
    with rosbag1.Writer(path) if first else rosbag2.Writer(path, version=8, storage_plugin=plugin) as bag:
        links = {
            topic: bag.add_connection(topic, f"sensor_msgs/msg/{kind}", typestore=store)
            for topic, (kind, _) in topics.items()
        }
        for n in range(count):
            stamp = types["builtin_interfaces/msg/Time"](50 + n // 10, n % 10 * 10**8)
            header = types["std_msgs/msg/Header"](*[n] * first, stamp, "camera")
            for topic, (kind, given) in topics.items():
                fields = {key.upper() if first and len(key) == 1 else key: value for key, value in given.items()}
                if kind == "CameraInfo":
                    fields["roi"] = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
                if kind == "PointCloud2":
                    fields["fields"] = [
                        types["sensor_msgs/msg/PointField"](a, 4 * i, 7, 1) for i, a in enumerate("xyz")
                    ]
                message = types[links[topic].msgtype](header, **fields)
                bag.write(links[topic], 10**9 + n, serialise(message, links[topic].msgtype))
    return path


def assert_plays(source, camera=None):
    (clip,) = open_clips(source, camera)
    frames = list(clip.frames())
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2])
    np.testing.assert_allclose(frames[-1].depth(), MILLIMETRES / 1000, atol=3e-4)
    assert frames[-1].camera == Intrinsics(500, 510, 3, 2)


@pytest.mark.parametrize(("name", "storage"), [("a.bag", "SQLITE3"), ("a", "SQLITE3"), ("a", "MCAP")])
def test_a_bag_gives_its_depth_with_its_own_camera_info(folder, name, storage):
    (folder / "camera.toml").write_text(CAMERA.replace("500", "300"))
    others = {
        "/camera/color/image_raw": image(MILLIMETRES.astype("u1"), "mono8"),
        "/camera/color/camera_info": info(900),
        "/camera/aligned_depth_to_color/image_raw": image(MILLIMETRES + 9),
        "/camera/aligned_depth_to_color/camera_info": info(900),
        "/camera/depth/color/points": cloud(),
    }
    path = write_bag(folder / name, others | {DEPTH: image(), INFO: info()}, storage=storage)
    for source in (folder, path, *path.glob("a*")):
        assert_plays(source)


INVERSE = np.where(MILLIMETRES, 20_000_000 / MILLIMETRES.clip(1) - 1000, 0).round().astype("u2")


@pytest.mark.parametrize(
    ("topic", "message"),
    [
        (DEPTH, image(MILLIMETRES.astype(">u2"), padding=3)),
        (DEPTH, image(np.where(MILLIMETRES, MILLIMETRES / 1000, np.nan).astype("f4"), "32FC1")),
        (DEPTH, image(encoding="mono16")),
        (f"{DEPTH}/compressedDepth", compressed(MILLIMETRES, "16UC1")),
        (f"{DEPTH}/compressedDepth", compressed(INVERSE, "32FC1", 20_000, -1000)),
        ("/camera/points", cloud()),
    ],
)
def test_every_encoding_gives_the_same_metres(tmp_path, topic, message):
    assert_plays(write_bag(tmp_path / "a.bag", {topic: message, INFO: info()}))


def test_a_bag_that_lacks_something_says_what(tmp_path, monkeypatch):
    with pytest.raises(DepthidError, match=r"no depth images or point clouds\. Its topics: /ir/image"):
        assert_plays(write_bag(tmp_path / "ir.bag", {"/ir/image": image()}))
    path = write_bag(tmp_path / "a.bag", {DEPTH: image(), INFO: info(0.0)})
    with pytest.raises(DepthidError, match=f"no calibrated camera_info for {DEPTH}"):
        assert_plays(path)
    (tmp_path / "mine.toml").write_text(CAMERA)
    assert_plays(path, str(tmp_path / "mine.toml"))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(DepthidError, match="rosbag reindex"):
        assert_plays(path)
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(DepthidError, match='"formats" extra'):
        assert_plays(path)
