"""Reads the frames of one file, whatever its format."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x1, U16x2
from depthid.sensors import calibration, disparity, nominal_kinect
from depthid.sensors.calibration import BIWI_FILE, CAMERA_FILE, Calibration
from depthid.sensors.clip import Frames
from depthid.sensors.depth_array import array_frame
from depthid.sensors.formats import images, intrinsics, numpy_files
from depthid.sensors.formats.images import MAX_FILE_BYTES
from depthid.sensors.formats.messages import reporting_damage
from depthid.sensors.formats.png import decode_png
from depthid.sensors.frame import Frame, Intrinsics

BIWI_ENDING, SNAPSHOT_ENDING, SNAPSHOT_METADATA = "_depth.bin", ".raw", "_metadata.csv"
CLOUD_ENDINGS, BAG_ENDINGS = (".pcd", ".ply"), (".bag", ".db3", ".mcap")


@dataclass(frozen=True)
class ImageFormat:
    """How to read one kind of image file."""

    arrays: Callable[[BinaryIO], Iterator[NDArray[Any]]]
    is_stack: Callable[[BinaryIO], bool] | None = None
    other_kind: Callable[[BinaryIO], str | None] | None = None  # what it is if not depth, where its first bytes hide it


_TIFF = ImageFormat(images.tiff_images, images.is_tiff_stack, images.kind_of_tiff)
FORMATS = {
    ".png": ImageFormat(lambda file: iter([decode_png(file.read())])),
    ".pgm": ImageFormat(images.pgm_images, images.is_pgm_stack),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".npy": ImageFormat(numpy_files.npy_arrays, numpy_files.is_npy_stack),
    ".npz": ImageFormat(numpy_files.npz_arrays, numpy_files.is_npz_stack, numpy_files.kind_of_npz),
    BIWI_ENDING: ImageFormat(lambda file: iter([images.decode_biwi(file.read())])),
}
ENDINGS = (*FORMATS, SNAPSHOT_ENDING, *CLOUD_ENDINGS)


@dataclass(frozen=True)
class FrameReader:
    """Reads the frame files of one folder, and looks their intrinsics up once. A profile wins over those."""

    folder: Path
    profile: Calibration | None

    def read(self, file_name: str) -> Frame:
        """The file's first frame."""
        with closing(self.frames(file_name)) as frames:
            return next(frames)

    def frames(self, file_name: str) -> Frames:
        """At least one. Those of a stack are read as they are asked for, and are numbered in their names."""
        path = self.folder / file_name
        ending = ending_of(file_name)
        if ending is None or picture_in(path):
            raise not_a_frame(path)
        stack = is_stack(path)
        if not stack and path.stat().st_size > MAX_FILE_BYTES:
            raise DepthidError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, which is too large for one frame.")
        with path.open("rb") as file, reporting_damage(path):
            if ending == SNAPSHOT_ENDING:
                yield self._snapshot(file, path)
            elif ending in CLOUD_ENDINGS:
                from depthid.sensors.formats.cloud_files import read_pcd, read_ply

                yield self._frame((read_pcd if ending == ".pcd" else read_ply)(file, path), str(path), ending)
            elif not stack and (raw := _fakenect_values(file)) is not None:
                frame = Frame(raw, *self._kinect, name=str(path))
                yield frame.unmirrored() if self._kinect_lens and self._kinect_lens.mirrored else frame
            else:
                for number, values in enumerate(FORMATS[ending].arrays(file)):
                    yield self._frame(values, f"{path}#{number}" if stack else str(path), ending)

    def _frame(self, values: NDArray[Any], name: str, ending: str) -> Frame:
        if values.ndim == 2:
            return image_frame(values, self.profile or (self._biwi if ending == BIWI_ENDING else self._found), name)
        from depthid.sensors.formats.cloud import cloud_frame

        return cloud_frame(values, name, self.folder)

    def _snapshot(self, file: BinaryIO, path: Path) -> Frame:
        """RealSense Viewer saves bare values, and their size and intrinsics in a table beside them."""
        table = _metadata_of(path)
        metadata = calibration.read_viewer_metadata(table) if table.is_file() else None
        lens = self.profile or self._own or metadata or self._found
        size = metadata or lens
        if not size or not size.width or not size.height or size.cropped:
            raise DepthidError(f"{path} does not say its size. Put the Viewer's {table.name} beside it.")
        images.check_size(size.width, size.height)
        if (held := path.stat().st_size) != 2 * size.width * size.height:
            raise ValueError(f"its {held:,} bytes are not {size.width} x {size.height} values of 16 bits")
        if lens is metadata:
            calibration.say_millimetres(self.folder)
        return image_frame(np.frombuffer(file.read(), "<u2").reshape(size.height, size.width), lens, str(path))

    @cached_property
    def _found(self) -> Calibration | None:
        return calibration.nearest_calibration(self.folder)

    @cached_property
    def _own(self) -> Calibration | None:
        """Where a format brings its own intrinsics, a camera file further up is about other recordings."""
        own = self.folder / CAMERA_FILE
        return calibration.read_camera_file(own) if own.is_file() else None

    @property
    def _kinect_lens(self) -> Calibration | None:
        return self.profile or self._own

    @cached_property
    def _kinect(self) -> tuple[F32x1, Intrinsics]:
        return nominal_kinect.raw_geometry(disparity.recorded_calibration(self.folder), self._kinect_lens, self.folder)

    @cached_property
    def _biwi(self) -> Calibration | None:
        own = self.folder / BIWI_FILE
        return calibration.read_biwi_calibration(own) if own.is_file() else self._found


def image_frame(values: NDArray[Any], lens: Calibration | None, name: str) -> Frame:
    if lens is None:
        raise DepthidError(
            f"{name} has unknown intrinsics. Put a {CAMERA_FILE} (fx, fy, cx, cy, depth_unit_m) in its folder, "
            f"or pass --camera with one of {', '.join(calibration.profile_names())}."
        )
    values = np.require(values, requirements="W")  # or the kernels would be compiled again for a read-only array
    frame = nominal_kinect.recalibrated(array_frame(values, lens.depth_unit_m, lens.camera(values.shape, name), name))
    return frame.unmirrored() if lens.mirrored else frame


def ending_of(file_name: str) -> str | None:
    return next((ending for ending in ENDINGS if file_name.lower().endswith(ending)), None)


def is_stack(path: Path) -> bool:
    """Whether a file holds many frames. A damaged one does not, and fails when it is read."""
    if (kind := FORMATS.get(path.suffix.lower())) and kind.is_stack:
        with path.open("rb") as file, suppress(ValueError):
            return kind.is_stack(file)
    return False


def picture_in(path: Path) -> str | None:
    """What a file holds, if that is plainly something other than depth."""
    if path.suffix.lower() == SNAPSHOT_ENDING:
        return _other_snapshot(path)
    with path.open("rb", buffering=0) as file:
        if (kind := FORMATS.get(path.suffix.lower())) and kind.other_kind:
            with suppress(ValueError):
                return kind.other_kind(file)
            file.seek(0)
        return images.kind_of_picture(file.read(images.HEADER_BYTES))


def not_a_frame(path: Path) -> DepthidError:
    if picture := picture_in(path):
        values = path.with_suffix(SNAPSHOT_ENDING)
        snapshot = values.is_file() and not _other_snapshot(values)
        advice = f"Give {values.name}, which holds its depth." if snapshot else 'Record with "depthid record".'
        return DepthidError(f"{path} is {picture}; depth images are 16-bit grey. {advice}")
    return DepthidError(
        f"{path} is not a depth frame ({', '.join(ENDINGS)}) or a recording ({', '.join(BAG_ENDINGS)})."
    )


def _metadata_of(snapshot: Path) -> Path:
    return snapshot.with_name(snapshot.stem + SNAPSHOT_METADATA)


def _other_snapshot(path: Path) -> str | None:
    """The Viewer saves its colour and infrared streams in the same way."""
    stream = ""
    if (table := _metadata_of(path)).is_file():
        with suppress(ValueError):
            stream = intrinsics.viewer_rows(calibration.small_text(table)).get("format", "")
    depth = stream.upper() == "Z16" if stream else re.search("(?i)depth", path.name)
    return None if depth else "raw data that is not marked as depth"


def _fakenect_values(file: BinaryIO) -> U16x2 | None:
    header = file.read(len(disparity.FAKENECT_HEADER))
    data = (
        header + file.read(2 * disparity.SHAPE[0] * disparity.SHAPE[1]) if header == disparity.FAKENECT_HEADER else b""
    )
    file.seek(0)
    return disparity.decode_fakenect(data)
