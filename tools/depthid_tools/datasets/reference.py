"""The real recordings on which the project's own figures are taken, and what is known of their frames."""

import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips

CONTENTS = ("faces", "no-faces", "turn", "desk.tar.xz")
# Model-labelled frame numbers.
TURN_FACING = (*range(11), *range(92, 100))
TURN_AWAY = tuple(range(25, 75))
DESK_BEFORE_HAND, DESK_AFTER_HAND = range(36), range(85, 98)
DESK_ENROLMENT = 20  # frames


@dataclass(frozen=True)
class Reference:
    """The folder of real recordings on which the project's figures are taken."""

    folder: Path

    @classmethod
    def at(cls, folder: Path) -> "Reference | None":
        return cls(folder) if all((folder / name).exists() for name in CONTENTS) else None

    @property
    def faces(self) -> Path:
        return self.folder / "faces"

    @cached_property
    def no_faces(self) -> Sequence[Frame]:
        return frames_in(self.folder / "no-faces")

    @cached_property
    def turn(self) -> Sequence[Frame]:
        return frames_in(self.folder / "turn")

    @cached_property
    def desk(self) -> Sequence[Frame]:
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(self.folder / "desk.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
            return frames_in(Path(scratch, "desk"))


def frames_in(source: Path) -> list[Frame]:
    return [frame for clip in open_clips(source) for frame in clip.frames()]
