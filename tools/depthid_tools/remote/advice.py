"""Turns the reasons why visits got no name into what the owner can do about them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from depthid.service.visit import NO_CLEAR_MATCH, NO_FACE, TOO_BRIEF, Outcome
from depthid.vision.face import Reason
from depthid_tools.remote.history import ListedVisit

_FAR_M = 1.3  # from here on, distance explains a missing name, whatever else was wrong
_LEAST_VISITS, _LEAST_SHARE = 3, 0.2  # below these, a cause is chance and no reason to move anything
_ADVICE: dict[str | None, str] = {
    NO_FACE: "showed no face: aim the sensor at where people look as they come in",
    TOO_BRIEF: "were too brief: put the sensor where people pause, such as by a door or a coat rack",
    NO_CLEAR_MATCH: "matched nobody clearly: enrol people again at this sensor, with a slow turn of the head",
    Reason.TOO_TURNED: "were turned away: put the sensor at head height, facing the way that people come",
    Reason.TOO_COVERED: "had a covered face: check that nothing blocks the sensor, and mind masks, caps and scarves",
    Reason.WRONG_SIZE: 'had a face of implausible size: run "depthid doctor" on the board',
    Reason.LOOK_ALIKES: "were between look-alikes: enrol both again at this sensor, with a slow turn of the head",
}


def advise(visits: Sequence[ListedVisit]) -> list[str]:
    """Sentences for each board, its commonest cause first. Strangers are left out: no name is right for them."""
    unsure: defaultdict[str, list[ListedVisit]] = defaultdict(list)
    for visit in visits:
        if visit.outcome == Outcome.UNSURE:
            unsure[visit.device].append(visit)
    return [f"{device}: {sentence}." for device in sorted(unsure) for sentence in _board_advice(unsure[device])]


def _board_advice(unsure: Sequence[ListedVisit]) -> Iterator[str]:
    causes: defaultdict[str | None, list[ListedVisit]] = defaultdict(list)
    for visit in unsure:
        causes[Reason.TOO_FAR if (visit.nearest_m or 0) >= _FAR_M else visit.reason].append(visit)
    for cause, visits in sorted(causes.items(), key=lambda item: -len(item[1])):
        if len(visits) >= max(_LEAST_VISITS, _LEAST_SHARE * len(unsure)) and (text := _advice(cause, visits)):
            yield f"{len(visits)} of {len(unsure)} unnamed visits {text}"


def _advice(cause: str | None, visits: Sequence[ListedVisit]) -> str | None:
    if cause == Reason.TOO_FAR:
        nearest_m = math.floor(round(10 * min(visit.nearest_m or 0 for visit in visits), 6)) / 10
        return f"came no nearer than {nearest_m:.1f} m: move the sensor to within 1 m of where people pass"
    closest, count = Counter(visit.closest for visit in visits).most_common(1)[0]
    if cause == NO_CLEAR_MATCH and closest and 2 * count > len(visits):
        return f'matched nobody clearly, and {count} were most like "{closest}": if it was them, enrol them again'
    return _ADVICE.get(cause)
