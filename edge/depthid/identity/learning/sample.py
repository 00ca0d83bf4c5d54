"""Keeps a few faces of each named track until it ends. This is all of learning that runs in the frame loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.identity.track import FORGET_S
from depthid.identity.verdict import NAMING_ODDS
from depthid.vision.face import Face

LEAST_FACES = 3
_MOST_FACES = 8
_ALONE_S = 2.0  # for which nobody else may have been in view before a track begins
_MOST_CONFIDENCE = 1 - 1e-15  # nearer to 1, the odds are lost in rounding


@dataclass(frozen=True, slots=True)
class NamedVisit:
    """A finished track that was given a name."""

    member: Member
    margin: float  # its usual log odds, beyond those that a name needs
    faces: tuple[Face, ...]  # empty unless the person was alone, and named without a break
    seconds: float


@dataclass(slots=True)
class _Track:
    start: float
    end: float
    alone: bool
    member: Member | None = None
    mixed: bool = False  # after its name it was given another, or called a stranger
    broken: bool = False
    frames: int = 0
    step: int = 1
    kept: list[Sighting] = field(default_factory=list)  # every `step`-th named frame

    def see(self, sighting: Sighting) -> None:
        if self.member and (sighting.stranger or sighting.person not in (None, self.member)):
            self.mixed = True
        if sighting.person is None:
            self.broken = self.member is not None
            return
        self.member = sighting.person
        if self.broken and len(self.kept) < LEAST_FACES:  # too short a run to keep, so the next takes its place
            self.broken, self.frames, self.kept = False, 0, []
        if self.broken or sighting.face.flaw:
            return
        if self.frames % self.step == 0:
            self.kept.append(sighting)
        if len(self.kept) > _MOST_FACES:
            self.kept, self.step = self.kept[::2], 2 * self.step
        self.frames += 1

    def visit(self) -> NamedVisit | None:
        if self.member is None or self.mixed or not self.kept:
            return None
        confidence = min(median(sighting.confidence for sighting in self.kept), _MOST_CONFIDENCE)
        margin = math.log(confidence / (1 - confidence)) - NAMING_ODDS
        faces = tuple(sighting.face for sighting in self.kept if self.alone)
        return NamedVisit(self.member, margin, faces, self.end - self.start)


class VisitSampler:
    """Turns the sightings of successive frames into named visits. It keeps no face that has no name."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._last_company = -math.inf

    def observe(self, sightings: Sequence[Sighting], time: float, people: int = 0) -> list[NamedVisit]:
        """Returns the visits that are over. `people` counts those in view, if more are known of than show a face."""
        if not (sightings or self._tracks or people > 1):
            return []
        over = [key for key, track in self._tracks.items() if not 0 <= time - track.end <= FORGET_S]
        visits = self.close(over)
        for sighting in sightings:
            if sighting.track not in self._tracks:
                self._tracks[sighting.track] = _Track(time, time, not 0 <= time - self._last_company < _ALONE_S)
            track = self._tracks[sighting.track]
            track.end = time
            track.see(sighting)
        if max(people, len(self._tracks)) > 1:
            self._last_company = time
            for track in self._tracks.values():
                track.alone = False
        return visits

    def end(self) -> list[NamedVisit]:
        """The frames have stopped."""
        self._last_company = -math.inf
        return self.close(list(self._tracks))

    def close(self, keys: Sequence[int]) -> list[NamedVisit]:
        """These tracks are known to be over."""
        return [visit for key in keys if (track := self._tracks.pop(key, None)) and (visit := track.visit())]
