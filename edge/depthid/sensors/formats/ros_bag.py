"""Depth in the bags of ROS 1 and ROS 2, a message at a time."""

import re
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from depthid.errors import DepthidError
from depthid.sensors.calibration import CAMERA_FILE, MILLIMETRE, Calibration, nearest_calibration, read_camera_file
from depthid.sensors.clip import Frames
from depthid.sensors.formats import images, intrinsics
from depthid.sensors.formats.frame_file import image_frame
from depthid.sensors.formats.messages import as_value_error, optional_library, say_once
from depthid.sensors.formats.png import decode_png
from depthid.sensors.frame import FRAME_INTERVAL

ROS2_METADATA = "metadata.yaml"
IMAGE, COMPRESSED, CLOUD, CAMERA_INFO = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2", "CameraInfo")
)
_ENCODINGS = {"16UC1": "u2", "32FC1": "f4", "64FC1": "f8", "mono16": "u2"}  # millimetres, or metres as floats
_CLOUD_FLOATS = {7: "f4", 8: "f8"}
_NOT_DEPTH = re.compile(r"colou?r|rgb|infra|(?<![a-z])ir(?![a-z])|confidence|amplitude|intensity")
_COMPRESSED_HEADER = struct.Struct("<iff")  # a format, and the two constants that turn inverse depth into metres
_REALSENSE_TOPIC = "/file_version"  # librealsense writes it into each recording
_INDEX_BYTES = 1 << 20


@dataclass(frozen=True)
class RosBag:
    """The depth topic of a ROS 1 bag, or of a ROS 2 bag's folder or file."""

    name: str
    profile: Calibration | None
    live = False

    def frames(self) -> Frames:
        highlevel, typesys = (optional_library(f"rosbags.{part}", self.name) for part in ("highlevel", "typesys"))
        types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)  # for bags that hold no definitions of their own
        try:
            with as_value_error(), highlevel.AnyReader([Path(self.name)], default_typestore=types) as bag:
                yield from self._play(bag)
        except ValueError as error:
            advice = 'If its recorder was interrupted, "rosbag reindex" or "ros2 bag reindex" mends it.'
            raise DepthidError(
                f"{self.name} is cut short or cannot be read as a ROS bag ({error}). {advice}"
            ) from error

    def _play(self, bag: Any) -> Frames:
        topic = self._depth_topic(bag)
        kind = bag.topics[topic].msgtype
        lens = None if kind == CLOUD else self._lens(bag, topic)
        seconds, before = 0.0, 0.0
        for number, (message, stamp) in enumerate(_messages(bag, topic)):
            name = f"{self.name}#{number}"
            if kind == CLOUD:
                from depthid.sensors.formats.cloud import cloud_frame

                frame = cloud_frame(_points(message), name, self.name)
            else:
                frame = image_frame(_image(message) if kind == IMAGE else _decompressed(message, name), lens, name)
            if number:
                seconds += stamp - before if stamp > before else FRAME_INTERVAL
            before = stamp
            yield replace(frame, time=seconds)

    def _depth_topic(self, bag: Any) -> str:
        """Images before clouds; then one with intrinsics, and the sensor's own view before one aligned to colour."""
        topics = [name for name in bag.topics if _holds_depth(bag, name)]
        if not topics:
            listed = ", ".join(list(bag.topics)[:6]) or "none"
            raise DepthidError(f"{self.name} has no depth images or point clouds. Its topics: {listed}.")

        def rank(topic: str) -> tuple[object, ...]:
            kind = bag.topics[topic].msgtype
            aligned = bool(re.search("aligned|registered", topic))
            return kind == CLOUD, not _info_topic(bag, topic), "depth" not in topic, aligned, kind != IMAGE, topic

        best: str = min(topics, key=rank)
        if len(topics) > 1:
            say_once(f"{self.name}: took {best}, one of {len(topics)} topics with depth.")
        return best

    def _lens(self, bag: Any, topic: str) -> Calibration:
        path = Path(self.name)
        folder = path if path.is_dir() else path.parent
        if self.profile:
            return self.profile
        if path.is_dir() and (folder / CAMERA_FILE).is_file():
            return read_camera_file(folder / CAMERA_FILE)
        if info_topic := _info_topic(bag, topic):
            info = _first(bag, info_topic)
            with suppress(ValueError):  # an uncalibrated camera sends zeros
                keys = intrinsics.matrix_keys((info.K if hasattr(info, "K") else info.k).tolist())
                keys |= {"width": info.width or None, "height": info.height or None, "depth_unit_m": MILLIMETRE}
                return msgspec.convert(keys, Calibration)
        if found := nearest_calibration(folder):
            return found
        raise DepthidError(f"{self.name} has no calibrated camera_info for {topic}. Record it too, or pass --camera.")


def is_ros_bag(path: Path) -> bool:
    """False for librealsense's recordings, which use the same containers, and for a file that is neither."""
    if path.suffix.lower() == ".db3":
        import sqlite3

        address = f"{path.absolute().as_uri()}?immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
            return not database.execute("SELECT 1 FROM topics WHERE name = ?", [_REALSENSE_TOPIC]).fetchone()
        return False
    with path.open("rb") as file:
        start = file.read(1 << 13)
        if index := re.search(rb"(?s)\A#ROSBAG V2.*?index_pos=(.{8})", start):
            file.seek(min(int.from_bytes(index[1], "little"), path.stat().st_size))
            return _REALSENSE_TOPIC.encode() not in start + file.read(_INDEX_BYTES)
    return path.suffix.lower() == ".mcap"


def _holds_depth(bag: Any, topic: str) -> bool:
    """A topic that is named as colour or infrared is never opened."""
    kind, name = bag.topics[topic].msgtype, topic.lower()
    if not bag.topics[topic].msgcount or kind not in (IMAGE, COMPRESSED, CLOUD):
        return False
    if kind != IMAGE:
        return kind == CLOUD or name.endswith("compresseddepth")
    if _NOT_DEPTH.search(re.sub(r"depth_to_\w+|\w+_to_depth", lambda m: m[0].partition("_to_")[0], name)):
        return False
    encoding = _first(bag, topic).encoding
    return encoding in _ENCODINGS and (encoding != "mono16" or "depth" in name)


def _info_topic(bag: Any, topic: str) -> str | None:
    """By ROS's convention it lies beside the image's topic, to which a transport adds one more part."""
    beside = topic.removesuffix("/compressedDepth").rpartition("/")[0]
    names = (f"{beside}/camera_info", f"{topic}/camera_info", f"{beside}/depth_camera_info", "camera_info")
    infos = {name for name, each in bag.topics.items() if each.msgtype == CAMERA_INFO and each.msgcount}
    return next((name for name in names if name in infos), None)


def _messages(bag: Any, topic: str) -> Iterator[tuple[Any, float]]:
    """Each with its seconds: those of the sensor, else those of the recorder."""
    for connection, recorded_ns, data in bag.messages(bag.topics[topic].connections):
        message = bag.deserialize(data, connection.msgtype)
        stamp = message.header.stamp
        yield message, stamp.sec + stamp.nanosec / 1e9 or recorded_ns / 1e9


def _first(bag: Any, topic: str) -> Any:
    return next(_messages(bag, topic))[0]


def _image(message: Any) -> NDArray[Any]:
    images.check_size(message.width, message.height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + _ENCODINGS[message.encoding])
    return np.ndarray((message.height, message.width), dtype, message.data, strides=(message.step, dtype.itemsize))


def _decompressed(message: Any, name: str) -> NDArray[Any]:
    data = message.data.tobytes()
    if "rvl" in message.format:
        raise DepthidError(f"{name} is compressed with RVL. Republish the topic as raw or PNG, and record that.")
    start = 0 if data.startswith(images.PNG_SIGNATURE) else _COMPRESSED_HEADER.size
    values = decode_png(data[start:])
    if not message.format.startswith("32FC1"):
        return values
    _, gain, offset = _COMPRESSED_HEADER.unpack_from(data)
    return np.asarray(np.divide(gain, values - offset, out=np.zeros(values.shape), where=values > 0))


def _points(message: Any) -> NDArray[Any]:
    if not message.width * message.height:
        return np.empty((1, 0, 3))
    images.check_size(message.width, message.height)
    fields, order = {field.name: field for field in message.fields}, ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    return np.dstack(
        [
            np.ndarray(shape, order + _CLOUD_FLOATS[fields[axis].datatype], message.data, fields[axis].offset, strides)
            for axis in "xyz"
        ]
    )
