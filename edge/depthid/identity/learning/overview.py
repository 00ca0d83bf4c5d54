"""What `gallery list` and the page say of each person: their enrolment, their recent matches, and advice."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from msgspec import Struct

from depthid.errors import DepthidError
from depthid.identity.enrolment.directions import DIRECTIONS, direction_of
from depthid.identity.gallery.format import StoredView, open_gallery
from depthid.identity.gallery.manifest import Entry
from depthid.identity.learning.store import SUFFIX, read_records, recent_matches
from depthid.identity.learning.strength import ADVICE, RecentMatches, Strength

BoardMatches = Mapping[str, Sequence[RecentMatches]]  # by the board's name


class MatchOverview(Struct, frozen=True):
    """One person's recent matches at one board."""

    device: str
    strength: Strength
    margin: float
    visits: int
    last_named: date
    learned_views: int

    def __str__(self) -> str:
        return f"{self.device}: {self.strength} ({self.margin:+.0f})"


class PersonOverview(Struct, frozen=True):
    """One person's enrolment and recent matches."""

    enrolled: date | None  # the last time that views were added; None if an earlier release stored them all
    directions: tuple[str, ...]  # of `DIRECTIONS`
    matches: tuple[MatchOverview, ...]  # for each board that has named them
    advice: tuple[str, ...]

    def cells(self) -> tuple[str, str, str]:
        """For a row of a table."""
        enrolled = f"enrolled {self.enrolled}" if self.enrolled else "date unknown"
        directions = "all directions" if len(self.directions) == len(DIRECTIONS) else ", ".join(self.directions)
        return enrolled, directions, "; ".join(map(str, self.matches))


def overview(gallery: Path, boards: BoardMatches, today: date) -> dict[str, PersonOverview]:
    """By each person's id."""
    by_id = {device: {recent.person_id: recent for recent in own} for device, own in boards.items()}
    with open_gallery(gallery) as reader:
        return {
            entry.id: _person(entry, views, {d: own[entry.id] for d, own in by_id.items() if entry.id in own}, today)
            for entry, _, views in reader.people()
        }


def stored_matches(gallery: Path) -> BoardMatches:
    """What daemons that keep their state beside this gallery last wrote, which can be some hours old."""
    boards = {}
    for path in sorted(gallery.parent.glob(f"*{SUFFIX}")):
        with suppress(DepthidError, OSError):  # the daemon reports it, and starts afresh
            boards[path.stem] = recent_matches(read_records(path))
    return boards


def _person(
    entry: Entry, views: Sequence[StoredView], boards: Mapping[str, RecentMatches], today: date
) -> PersonOverview:
    seen, day = {direction_of(view.yaw, view.pitch) for view in views}, max(view.day for view in views)
    matches = tuple(
        MatchOverview(device, r.strength(today), r.margin, r.visits, date.fromordinal(r.last_day or 1), r.learned_views)
        for device, r in boards.items()
        if not entry.never_name
    )
    advice = [f"At {match.device}: {ADVICE[match.strength]}" for match in matches if match.strength in ADVICE]
    if advice and (missing := [direction for direction in DIRECTIONS if direction not in seen]):
        advice.append(f"Their enrolment lacks these directions: {', '.join(missing)}.")
    directions = tuple(direction for direction in DIRECTIONS if direction in seen)
    return PersonOverview(date.fromordinal(day) if day else None, directions, matches, tuple(advice))
