"""Decides what part each condition of a folder plays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from depthid.errors import DepthidError
from depthid.sensors.clip import Clip, Frames
from depthid.sensors.formats.folder import natural_order
from depthid_tools.datasets.labelled_folder import LabelledClip

# The layout of Cao's Kinect v2 faces, on which the project's real figures are taken.
NINE_POSES = tuple(f"pose{number}" for number in range(9))
LEVEL_POSES = NINE_POSES[3:6]
NEUTRAL_FRAME = "2.png"


@dataclass(frozen=True)
class Plan:
    """Which conditions of a folder are enrolled from, and which are tested."""

    conditions: tuple[str, ...]
    enrol: tuple[str, ...]  # households are enrolled from these; every clip of the others is a visit
    shot_frame: str | None = None  # the file to enrol from in the one-shot test; by default the middle frame
    rotation: int = 0

    @property
    def shot(self) -> str:
        """The condition that holds the one shot."""
        return self.enrol[(len(self.enrol) - 1) // 2]


@dataclass(frozen=True)
class _Half:
    whole: Clip
    name: str
    second: bool
    live = False

    def frames(self) -> Frames:
        middle = (sum(1 for _ in self.whole.frames()) + 1) // 2
        yield from islice(self.whole.frames(), *((middle, None) if self.second else (middle,)))


def plan_for(clips: Sequence[LabelledClip], enrol: Sequence[str] = (), rotation: int = 0) -> Plan:
    conditions = tuple(sorted({clip.condition for clip in clips}, key=natural_order))
    if unknown := [name for name in enrol if name not in conditions]:
        raise DepthidError(f'--enrol names "{unknown[0]}", but the conditions are {", ".join(conditions)}.')
    if set(enrol) == set(conditions):
        raise DepthidError("--enrol names every condition. Leave at least one to test on.")
    if conditions == NINE_POSES and not enrol:
        return Plan(conditions, LEVEL_POSES, NEUTRAL_FRAME, rotation)
    meant = [name for name in conditions if name.casefold().startswith(("enrol", "train", "gallery"))]
    shared = Counter(condition for condition, _ in sorted({(clip.condition, clip.person) for clip in clips}))
    commonest = max(conditions, key=shared.__getitem__)
    chosen = enrol or (meant if 0 < len(meant) < len(conditions) else [commonest])
    return Plan(conditions, tuple(dict.fromkeys(chosen)), None, rotation)


def comparable(clips: Sequence[LabelledClip]) -> tuple[list[LabelledClip], str]:
    """Clips with at least two conditions that people share, and a sentence on what was done to get them."""
    own = {person: list(dict.fromkeys(t.condition for t in group)) for person, group in by_person(clips).items()}
    if all(len(conditions) == 1 for conditions in own.values()):
        halves = [
            LabelledClip(clip.person, f"{word} half", _Half(clip.source, clip.source.name, word == "second"))
            for clip in clips
            for word in ("first", "second")
        ]
        return (
            halves,
            "With one condition each, every clip was cut in two. Halves are much alike, so the rates are optimistic.",
        )
    if len(own) > 1 and sum(map(len, own.values())) == len({clip.condition for clip in clips}):
        numbered = [replace(clip, condition=f"take {own[clip.person].index(clip.condition) + 1}") for clip in clips]
        return numbered, "No two people share a condition's name, so each person's conditions are numbered in order."
    return list(clips), ""


def by_person(clips: Sequence[LabelledClip]) -> dict[str, list[LabelledClip]]:
    return {person: list(group) for person, group in groupby(clips, lambda clip: clip.person)}
