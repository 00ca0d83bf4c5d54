"""Following people through simulated rooms.

The frames are too coarse to show a face, so a scripted one stands in: it is recognised without fail when it is near,
in sight and towards the sensor. These figures therefore measure the following, and not the naming.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from depthid.identity.decide import STRANGER_RANGE_M
from depthid.identity.follow import MAX_DISTANCE_M, PersonFollower
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.presence import Presence
from depthid.service.timings import Timings
from depthid.service.visit import Visit
from depthid.service.visits import OpenVisits
from depthid.vision.coarse_depth import CoarseDepth, Point
from depthid.vision.face import Face, Pose, Surface
from depthid.vision.heads import HeadModels
from depthid_tools.datasets.room_scenes import FRAME_S, Scene, without_people
from depthid_tools.datasets.rooms.figure import HEAD_MIDDLE, Figure
from depthid_tools.datasets.rooms.room import visible_share
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Report, Table, mark_unless

GROUP_SCENES, LONE_SCENES, EMPTY_ROOMS = 500, 200, 90
EMPTY_ROOM_S = 120.0
HOLD_S = 3.0
_OPENING_S = 1.5
_FIGURES = 60
_STREAM = 0x4EAD  # keeps these people and rooms apart from training's
_READABLE_TURN = 40.0
_IN_VIEW_M = MAX_DISTANCE_M + 0.3  # people count until they are a little past the limit
_NOTHING = np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Moment:
    """One frame of a scene, with the truth about it. People are known by their index."""

    frame: Frame
    heads: Mapping[int, Point]  # of those whose head is within the view, hidden or not
    faces: Mapping[int, Pose]  # of those whose face could be read


@dataclass(frozen=True)
class SceneResult:
    """What the daemon made of one scene."""

    visits: Sequence[Visit]
    names: int  # people who were named
    overstayed: int  # names that stayed in `state` for more than the hold after their owner had left
    carried: int  # frames in which a head carried a name
    miscarried: int  # those in which it was another person's head
    counted: int  # frames with the right occupancy
    frames: int
    directions: Sequence[bool | None]  # whether each that could be checked was right; None if none was given


@dataclass(frozen=True)
class FalseVisits:
    """The visits in a room with nobody in it. As a clip begins, the follower takes more on trust."""

    at_start: int
    later: int


def add_following(report: Report, head_model: Path, models: HeadModels, seed: int, size: float) -> None:
    def numbers(full: int) -> range:
        return range(max(1, round(full * size)))

    common = head_model, models, seed
    groups = run_parallel("Groups", run_scene, [(*common, n, 2 + n % 3) for n in numbers(GROUP_SCENES)])
    lone = run_parallel("Lone visits", run_scene, [(*common, n, 1) for n in numbers(LONE_SCENES)])
    false = run_parallel("Pets, coats and doors", false_visits, [(models, seed, n) for n in numbers(EMPTY_ROOMS)])
    measures = summarise(groups, lone, false)
    report.results["following"] = {key: value for key, (_, value, _) in measures.items()}
    text = (
        f"{len(groups)} scenes of two to four people who cross, hug, sit, swap places and leave, and {len(lone)} of "
        f"one person, with hold_s = {HOLD_S:g}. Faces are scripted and never mistaken, so only following is measured."
    )
    rows = [(label, mark_unless(aim, cell), aim) for label, cell, aim in measures.values()]
    report.add("Following", text, Table("Following", ["Measure", "Result", "Should be"], rows))


def summarise(
    groups: Sequence[SceneResult], lone: Sequence[SceneResult], false: Sequence[FalseVisits]
) -> dict[str, tuple[str, Cell, str]]:
    def share(part: str, whole: str) -> Rate:
        return Rate.from_counts(*([getattr(result, field) for result in groups] for field in (part, whole)))

    def directions(results: Sequence[SceneResult], *, right: bool = True) -> Rate:
        return Rate.from_counts([r.directions.count(right) for r in results], [len(r.directions) for r in results])

    hours = len(false) * EMPTY_ROOM_S / 3600
    every = sum(each.at_start + each.later for each in false)
    at_start = Rate.of(sum(each.at_start > 0 for each in false), len(false))
    unbroken = Rate.of(sum(len(result.visits) == 1 for result in lone), len(lone))
    return {
        "overstayed": ("Groups: names in state for over hold_s after leaving", share("overstayed", "names"), "none"),
        "miscarried": ("Groups: frames with a name off its owner's head", share("miscarried", "carried"), "none"),
        "counted": ("Groups: frames with the right occupancy", share("counted", "frames"), ""),
        "group_directions": ("Groups: directions right, of named visits", directions(groups), "95%"),
        "group_wrong_directions": ("Groups: directions wrong, and not null", directions(groups, right=False), ""),
        "unbroken": ("Alone: unbroken visits", unbroken, "90%"),
        "lone_directions": ("Alone: directions right", directions(lone), "95%"),
        "lone_wrong_directions": ("Alone: directions wrong, and not null", directions(lone, right=False), ""),
        "false_per_hour": (f"Pets, coats, doors: false visits an hour, in {hours:.2g} h", every / hours, "under 1"),
        "false_at_start": ("Of those: starts of the sensor that gave one", at_start, ""),
        "false_later_per_hour": ("Of those: the others, an hour", sum(each.later for each in false) / hours, ""),
    }


def run_scene(head_model: Path, models: HeadModels, seed: int, number: int, people: int) -> SceneResult:
    return play(models, *rendered(head_model, seed, number, people))


def rendered(head_model: Path, seed: int, number: int, people: int) -> tuple[list[tuple[str, str]], Iterator[Moment]]:
    """Where each person comes from and goes to, and the scene's frames."""
    rng = np.random.default_rng([_STREAM, seed, people, number])
    scene = Scene.draw([_figure(head_model, seed, int(n)) for n in rng.permutation(_FIGURES)[:people]], rng)

    def moments() -> Iterator[Moment]:
        mounted = scene.mounted
        for frame, posed in scene.frames(rng):
            depth, heads, faces = CoarseDepth.of(frame), {}, {}
            empty = CoarseDepth(np.zeros_like(depth.metres), depth.intrinsics)
            for n, figure in posed.items():
                head = mounted.head_position(figure.head)
                if visible_share(empty, head) and math.hypot(*head) < _IN_VIEW_M:
                    heads[n] = head
                near = math.hypot(*head) < STRANGER_RANGE_M
                if (
                    near
                    and mounted.turn(figure.head, figure.rotation) < _READABLE_TURN
                    and visible_share(depth, head) > 0.8
                ):
                    nose = mounted.in_camera(figure.head - figure.rotation @ HEAD_MIDDLE)
                    faces[n] = Pose(mounted.rotation @ figure.rotation, nose)
            yield Moment(frame, heads, faces)

    return [(actor.came_from, actor.went_to) for actor in scene.actors], moments()


def play(models: HeadModels, ways: Sequence[tuple[str, str]], moments: Iterable[Moment]) -> SceneResult:
    follower, presence, open_visits = PersonFollower(models), Presence(HOLD_S), OpenVisits(HOLD_S)
    visits: list[Visit] = []
    left_at: dict[int, float] = {}
    named_until: dict[int, float] = {}
    face_tracks: dict[int, int] = {}
    carried = miscarried = counted = frames = 0
    for moment in moments:
        time, frames = moment.frame.time, frames + 1
        known = face_tracks
        face_tracks = {n: known.get(n, len(ways) * frames + n) for n in moment.faces}
        sightings = [_sighting(n, face_tracks[n], pose, named=n in known) for n, pose in moment.faces.items()]
        occupants = follower.observe(moment.frame, sightings)
        presence.observe(sightings, time, occupants)
        visits += open_visits.observe(occupants, time)
        left_at |= dict.fromkeys(moment.heads, time + FRAME_S)
        named_until |= {int(member.id): time for member in presence.members()}
        counted += len(occupants) == sum(math.hypot(*head) <= MAX_DISTANCE_M for head in moment.heads.values())
        for occupant in occupants:
            if occupant.carried and occupant.carried.person and not occupant.unseen_s:
                gaps = {n: math.dist(head, occupant.place.position) for n, head in moment.heads.items()}
                carried += 1
                miscarried += min(gaps, key=gaps.__getitem__, default=None) != int(occupant.carried.person.id)
    for later in np.arange(time, time + 2 * HOLD_S, FRAME_S).tolist():
        presence.observe((), later)
        visits += open_visits.observe((), later)
        named_until |= {int(member.id): later for member in presence.members()}
    overstayed = sum(until > left_at[n] + HOLD_S + 1e-6 for n, until in named_until.items())
    directions: list[bool | None] = []
    for n, (came_from, went_to) in enumerate(ways):
        own = [visit for visit in visits if len(ways) == 1 or (visit.member and int(visit.member.id) == n)]
        if own or len(ways) == 1:
            first, last = min(own, key=lambda v: v.start, default=None), max(own, key=lambda v: v.end, default=None)
            for given, way in ((first and first.came_from, came_from), (last and last.went_to, went_to)):
                directions.append(given == way if given else None)
    return SceneResult(visits, len(named_until), overstayed, carried, miscarried, counted, frames, directions)


def false_visits(models: HeadModels, seed: int, number: int, seconds: float = EMPTY_ROOM_S) -> FalseVisits:
    return count_visits(models, without_people(np.random.default_rng([_STREAM, seed, 0, number]), seconds))


def count_visits(models: HeadModels, frames: Iterable[Frame]) -> FalseVisits:
    follower, time = PersonFollower(models), 0.0
    open_visits = OpenVisits(HOLD_S, Timings(wall_clock=lambda: time))
    visits: list[Visit] = []
    for frame in frames:
        time = frame.time
        visits += open_visits.observe(follower.observe(frame, ()), time)
    starts = [visit.start for visit in (*visits, *open_visits.end(time))]
    return FalseVisits(sum(start < _OPENING_S for start in starts), sum(start >= _OPENING_S for start in starts))


@lru_cache(maxsize=_FIGURES)
def _figure(head_model: Path, seed: int, number: int) -> Figure:
    return Figure.draw(load_head_model(head_model), np.random.default_rng([_STREAM, seed, _FIGURES, number]))


def _sighting(person: int, track: int, pose: Pose, *, named: bool) -> Sighting:
    """A face is undecided when it is first seen, as a real one is."""
    member = Member(str(person), str(person))
    face = Face(pose, Surface(_NOTHING, _NOTHING), _NOTHING, pixel_m=0.002, sensor="scripted", score=10.0, flaw=None)
    return Sighting(track, face, member, member if named else None, stranger=False, confidence=0.99, reason=None)
