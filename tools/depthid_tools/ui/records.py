"""The page's lists of people and of visits, made from the galleries and from what the boards last said."""

import threading
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from operator import attrgetter
from pathlib import Path

from msgspec.structs import asdict

from depthid.identity.learning.overview import overview
from depthid.service.history.log import DAY_S
from depthid_tools.remote.advice import advise
from depthid_tools.remote.history import History, ListedVisit, listed
from depthid_tools.ui.board_monitor import BoardMonitor
from depthid_tools.ui.gallery_file import contents
from depthid_tools.ui.wording import for_page

ADVICE_DAYS = 7  # so that advice ends some days after it was followed


@dataclass(frozen=True, slots=True)
class MergedVisits:
    """The visits of all boards, and what is drawn from them."""

    days: dict[str, list[ListedVisit]]  # by the laptop's date, newest day and visit first
    last_seen: dict[str, ListedVisit]
    advice: list[str]
    held: list[ListedVisit]


class RecordCache:
    """Merges the boards' records once for each change. The page asks for a list only when `version` has changed."""

    def __init__(self) -> None:
        self._version = 0
        self._sources: list[object] = []
        self._merged: tuple[int, MergedVisits] | None = None
        self._counting, self._merging = threading.Lock(), threading.Lock()

    def version(self, monitors: Sequence[BoardMonitor]) -> str:
        sources = [part for m in monitors for part in (m.records, m.manifest, contents(Path(m.board.gallery)).revision)]
        with self._counting:
            if sources != self._sources:  # which is quick, since an unchanged part is the same object
                self._version += 1
            self._sources = list(sources)
            return f"{date.today()} {self._version}"

    def history(self, monitors: Sequence[BoardMonitor], day: str, limit: int) -> dict[str, object]:
        """The latest visits of a day; by default of the last day that has any."""
        merged = self._merge(monitors)
        day = day if day in merged.days else next(iter(merged.days), "")
        return {
            "days": [{"day": each, "count": len(visits)} for each, visits in merged.days.items()],
            "day": day,
            "visits": merged.days.get(day, [])[:limit],
            "advice": merged.advice,
            "held": merged.held,
        }

    def people(self, monitors: Sequence[BoardMonitor], gallery: Path) -> list[dict[str, object]]:
        entries, last_seen = contents(gallery).manifest.people, self._merge(monitors).last_seen
        matches = {monitor.board.device: monitor.records.matches for monitor in monitors}
        details = overview(gallery, matches, date.today()) if entries else {}
        return [
            {"id": e.id, "name": e.name, "views": e.view_count, "never_name": e.never_name, "hash": e.views.sha256}
            | {"last_seen": last_seen.get(e.id), **asdict(details[e.id])}
            for e in sorted(entries, key=lambda entry: entry.name.casefold())
            if e.id in details  # else the file has just changed, and the page will ask again
        ]

    def _merge(self, monitors: Sequence[BoardMonitor]) -> MergedVisits:
        with self._merging:
            self.version(monitors)
            version = self._version
            if not self._merged or self._merged[0] != version:
                self._merged = version, _merged(monitors)
            return self._merged[1]


def gaps(monitors: Sequence[BoardMonitor]) -> Iterator[str]:
    """Why the history may be incomplete at this moment."""
    for monitor in monitors:
        device, records = monitor.board.device, monitor.records
        if not (monitor.answering or monitor.connecting):
            yield f"{device} does not answer, so its {'latest ' * bool(records.visits)}visits are missing here."
        elif not records.current:
            yield f"Fetching the visits of {device}…"
        yield from map(for_page, records.gaps)


def _merged(monitors: Sequence[BoardMonitor]) -> MergedVisits:
    visits, held = [], []
    for monitor in monitors:
        device, records = monitor.board.device, monitor.records
        manifests = filter(None, (monitor.manifest, contents(Path(monitor.board.gallery)).manifest))
        names: dict[str | None, str] = {entry.id: entry.name for manifest in manifests for entry in manifest.people}
        # A board erases the visits of whoever it forgets, so those fetched earlier go too.
        kept = (v for v in records.visits.values() if not (v.person_id and monitor.revision) or v.person_id in names)
        visits += listed(device, kept, names)
        held += listed(device, records.held, names)
    start = attrgetter("start")
    visits.sort(key=start)
    recent = visits[bisect_left(visits, time.time() - ADVICE_DAYS * DAY_S, key=start) :]
    advice = list(map(for_page, advise(recent)))
    return MergedVisits(_by_day(visits), History(visits, []).last_seen(), advice, sorted(held, key=start, reverse=True))


def _by_day(visits: Sequence[ListedVisit]) -> dict[str, list[ListedVisit]]:
    days, stop = {}, len(visits)
    while stop:
        day = date.fromtimestamp(visits[stop - 1].start)
        midnight = datetime.combine(day, datetime.min.time()).timestamp()
        first = bisect_left(visits, midnight, hi=stop - 1, key=attrgetter("start"))
        days[day.isoformat()], stop = list(visits[first:stop])[::-1], first
    return days
