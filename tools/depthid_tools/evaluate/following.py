"""Following real people: one who turns full circle, two in a room, one behind a hand, and rooms with nobody."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.frame import FRAME_INTERVAL, Frame
from depthid.service.presence import Presence
from depthid.service.settings import HOLD_S
from depthid.service.visit import Visit
from depthid.service.visits import OpenVisits
from depthid_tools.datasets.reference import DESK_ENROLMENT, Reference, frames_in
from depthid_tools.harness.subjects import enrolled, roster_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Report, Table, mark_unless

TURN_S, TURN_ENROLMENT = 20.0, 11  # how long `turn` is played, and the first frames, in which the face shows
STILL_FRAMES = 15  # for which each picture of `no-faces` is shown


@dataclass(frozen=True)
class Replay:
    """What the daemon would publish for one clip."""

    events: list[str]
    occupancy: list[int]  # in each frame
    visits: list[Visit]

    def frames_with(self, *counts: int) -> Rate:
        return Rate.of(sum(count in counts for count in self.occupancy), len(self.occupancy))


def replay(pipeline: Recogniser, frames: Sequence[Frame], hold_s: float = HOLD_S) -> Replay:
    presence, open_visits = Presence(hold_s), OpenVisits(hold_s)
    changes, occupancy, visits = [], [], []
    pipeline.reset()
    for frame in frames:
        changes += presence.observe(pipeline.observe(frame), frame.time, pipeline.occupants)
        visits += open_visits.observe(pipeline.occupants, frame.time)
        occupancy.append(len(pipeline.occupants))
    events = [str(change.type) for change in (*changes, *presence.end())]
    return Replay(events, occupancy, visits + open_visits.end(frames[-1].time))


def check_following(data: Reference, models: Models) -> dict[str, tuple[str, Cell, str]]:
    """By key: what is counted, the result, and what it should be."""

    def knowing(frames: Sequence[Frame]) -> Recogniser:
        return Recogniser(models, roster_of({"member": enrolled([frames], models)}))

    slowly = [replace(frame, time=n * TURN_S / len(data.turn)) for n, frame in enumerate(data.turn)]
    turn = replay(knowing(data.turn[:TURN_ENROLMENT]), slowly)
    desk = replay(knowing(data.desk[:DESK_ENROLMENT]), data.desk)
    nameless = Recogniser(models, Roster.of())
    stills = ([replace(frame, time=n * FRAME_INTERVAL) for n in range(STILL_FRAMES)] for frame in data.no_faces)
    occupied = sum(any(replay(nameless, still).occupancy) for still in stills)
    checks: dict[str, tuple[str, Cell, str]] = {
        "turn_events": (f"turn, over {TURN_S:g} s: events", ", ".join(turn.events), "identified, left"),
        "turn_one": ("turn: frames with one person", turn.frames_with(1), "all"),
        "desk_visits": ("desk: visits", ", ".join(visit.outcome for visit in desk.visits), "named"),
        "desk_one": ("desk: frames with one person", desk.frames_with(1), "all"),
        "no_faces": ("no-faces: pictures with a person", Rate.of(occupied, len(data.no_faces)), "none"),
    }
    if (data.folder / "room").is_dir():
        room = replay(nameless, frames_in(data.folder / "room"))
        checks["room_two"] = "room: frames with two people", room.frames_with(2), "90%"
        checks["room_most"] = "room: the most people in a frame", max(room.occupancy), "2"
    return checks


def add_real_following(report: Report, data: Reference, models: Models) -> None:
    checks = check_following(data, models)
    report.results["following"] = {key: value for key, (_, value, _) in checks.items()}
    text = "Real recordings, at default settings. turn and desk are each enrolled from their own first frames."
    rows = [(label, mark_unless(aim, cell), aim) for label, cell, aim in checks.values()]
    report.add("Following", text, Table("Following", ["Check", "Result", "Should be"], rows))
