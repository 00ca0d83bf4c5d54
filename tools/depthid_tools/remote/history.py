"""Fetches the boards' histories and merges them into one, with names in place of ids."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import msgspec

from depthid.errors import DepthidError
from depthid.identity.gallery.format import read_manifest
from depthid.service.rpc.messages import DescribeHistory, FetchHistory, HistoryInfo, HistoryPage, StoredVisit
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import fetch_manifest
from depthid_tools.remote.rpc_client import BoardError, RpcClient

MAX_AT_ONCE = 8
_MAX_PAGES = 10_000  # far more than a board keeps


class ListedVisit(msgspec.Struct, frozen=True, gc=False):
    """A visit as the laptop shows it."""

    device: str
    id: str
    start: float  # Unix time
    end: float
    outcome: str
    person: str | None  # None beside a `person_id` if no gallery has the name
    person_id: str | None
    reason: str | None
    nearest_m: float | None
    came_from: str | None
    went_to: str | None
    closest: str | None
    closest_id: str | None


@dataclass(frozen=True, slots=True)
class BoardHistory:
    """What one board gave."""

    device: str
    visits: list[ListedVisit] = field(default_factory=list)
    days: int | None = None  # for which it keeps visits; None if it did not answer
    review: bool = False
    gaps: list[str] = field(default_factory=list)  # why visits are missing, in sentences that name the board


@dataclass(frozen=True, slots=True)
class History:
    """The visits of several boards, oldest first."""

    visits: list[ListedVisit]
    boards: list[BoardHistory]

    @property
    def gaps(self) -> list[str]:
        return [gap for board in self.boards for gap in board.gaps]

    def last_seen(self) -> dict[str, ListedVisit]:
        """Each person's latest visit, by id."""
        return {visit.person_id: visit for visit in sorted(self.visits, key=attrgetter("end")) if visit.person_id}


def fetch_history(boards: Sequence[Board], since: float = 0.0) -> History:
    """The visits that ended at or after a Unix time. A board that fails is in `gaps`, and holds up no other."""
    if len(boards) == 1:  # on this thread, where Ctrl-C ends it at once
        parts = [_board_history(boards[0], since)]
    else:
        with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
            parts = list(pool.map(lambda board: _board_history(board, since), boards))
    return History(sorted((visit for part in parts for visit in part.visits), key=attrgetter("start")), parts)


def with_names(client: RpcClient, visits: Sequence[StoredVisit]) -> list[ListedVisit]:
    """Names come from the laptop's gallery, and from the board's for those who are only there."""
    names: Mapping[str | None, str] = {}
    with suppress(DepthidError, OSError):
        names = {entry.id: entry.name for entry in read_manifest(Path(client.board.gallery)).people}
    if {visit.person_id or visit.closest_id for visit in visits} - {None, *names}:
        with suppress(DepthidError):
            names = {**{entry.id: entry.name for entry in fetch_manifest(client).people}, **names}
    return listed(client.board.device, visits, names)


def listed(device: str, visits: Iterable[StoredVisit], names: Mapping[str | None, str]) -> list[ListedVisit]:
    return [
        ListedVisit(
            device, v.id, v.start, v.end, v.outcome, names.get(v.person_id), v.person_id, v.reason, v.nearest_m,
            v.came_from, v.went_to, names.get(v.closest_id), v.closest_id,
        )
        for v in visits
    ]  # fmt: skip


def _board_history(board: Board, since: float) -> BoardHistory:
    try:
        with RpcClient(board) as client:
            info, stored = fetch_visits(client, since)
            visits = with_names(client, stored)
    except DepthidError as error:
        return BoardHistory(board.device, gaps=[f"{error} Its visits are missing here."])
    return BoardHistory(board.device, visits, info.days, info.review, gaps_in(board.device, info))


def fetch_visits(client: RpcClient, since: float) -> tuple[HistoryInfo, list[StoredVisit]]:
    info = client.ask(DescribeHistory(since), HistoryInfo)
    pages = range(info.first, info.stop, info.page_rows)
    if len(pages) > _MAX_PAGES:
        raise BoardError(client.board, "Its history is larger than this release expects. Upgrade depthid here.")
    answers = client.ask_each((FetchHistory(since, first) for first in pages), HistoryPage)
    saved = [visit for page in answers for visit in page.visits]
    unsaved = {visit.id: visit for visit in info.unsaved}  # the board may have saved them meanwhile
    return info, [*(visit for visit in saved if visit.id not in unsaved), *unsaved.values()]


def gaps_in(device: str, info: HistoryInfo) -> list[str]:
    notes = info.notes if info.days else ["It keeps no history, because its settings have history_days = 0."]
    return [f"{device}: {note}" for note in notes]
