"""Puts right the frames of software that swaps left and right."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from depthid.sensors.clip import Clip, Frames
from depthid.sensors.live import problems_of


@dataclass(frozen=True)
class UnmirroredClip:
    """Another clip, live or recorded, with every frame flipped from left to right."""

    source: Clip

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def live(self) -> bool:
        return self.source.live

    @property
    def problems(self) -> Sequence[str]:
        return problems_of([self.source])

    def frames(self) -> Frames:
        with closing(self.source.frames()) as frames:
            for frame in frames:
                yield frame.unmirrored()


def unmirrored(clips: Iterable[Clip], mirrored: bool) -> list[Clip]:
    """The clips as they are, unless they are `mirrored`."""
    return [UnmirroredClip(clip) if mirrored else clip for clip in clips]
