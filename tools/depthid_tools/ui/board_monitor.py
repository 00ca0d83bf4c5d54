"""Keeps asking one board, since only an answer shows that it runs: a broker takes half a minute to miss it."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from depthid.errors import DepthidError
from depthid.identity.gallery.format import DamagedError
from depthid.identity.gallery.manifest import Manifest
from depthid.identity.learning.strength import RecentMatches
from depthid.service.history.log import DAY_S
from depthid.service.mqtt.reconnect import reconnecting
from depthid.service.rpc.messages import (
    Describe,
    GalleryInfo,
    ListReview,
    Picture,
    PreviewRequest,
    ReviewList,
    StoredVisit,
)
from depthid_tools.remote.history import fetch_visits, gaps_in
from depthid_tools.remote.learned import fetch_matches
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import NoGalleryError, fetch_manifest
from depthid_tools.remote.rpc_client import HANDSHAKE_S, RefusedError, RpcClient

PROBE_S = 0.5
STALE_S = 2.0  # with the page's own half second, a silent board is marked within three
RECORDS_S = 3.0
WATCHED_S = 5.0  # after the page last asked; records cost the board a read of its history
OVERLAP_S = 3600.0  # a visit is recorded some time after its end
RETRY_S = 2.0
FIRST_FRAME_S = 3.0


@dataclass(frozen=True, slots=True)
class Records:
    """What a board last said of its visits and matches."""

    visits: Mapping[str, StoredVisit] = field(default_factory=dict)
    gaps: Sequence[str] = ()
    held: Sequence[StoredVisit] = ()  # those whose faces wait for review
    matches: Sequence[RecentMatches] = ()
    current: bool = False  # whether they were fetched in a session that is still open


class BoardMonitor:
    """Holds a board's latest answers. Probes, records and pictures each have a session, so none waits for another."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.manifest: Manifest | None = None  # of its gallery, when it last answered
        self.revision: str | None = None
        self.records = Records()
        self.error: DepthidError | None = None  # why there is no session
        self._started = self._watched_at = time.monotonic()
        self._answered_at = -math.inf
        self._closed = threading.Event()
        self._previewing = threading.Lock()
        self._preview_client: RpcClient | None = None
        for target in (self._probe, self._follow_records):
            threading.Thread(target=target, daemon=True).start()

    @property
    def answering(self) -> bool:
        return not self.error and time.monotonic() - self._answered_at < STALE_S

    @property
    def lost(self) -> bool:
        """Whether it has been away for so long that a request to it would fail, unlike one that is only slow."""
        return bool(self.error) or time.monotonic() - self._answered_at > HANDSHAKE_S - STALE_S

    @property
    def connecting(self) -> bool:
        return not (self.answering or self.error) and time.monotonic() - self._started < STALE_S

    def watch(self) -> None:
        self._watched_at = time.monotonic()

    def preview(self) -> Picture:
        if not self._previewing.acquire(timeout=STALE_S):
            raise DepthidError("Waiting for the board.")
        try:
            self._preview_client = self._preview_client or RpcClient(self.board)
            return self._preview_client.ask(PreviewRequest(), Picture, FIRST_FRAME_S)
        except RefusedError:
            raise
        except DepthidError as error:
            self._close_preview()
            raise DepthidError("Waiting for the board.") from error  # the probe has the cause, and keeps it current
        finally:
            self._previewing.release()

    def close(self) -> None:
        self._closed.set()
        self._close_preview()

    def _close_preview(self) -> None:
        client, self._preview_client = self._preview_client, None
        if client:
            client.close()

    def _in_sessions(self, use: Callable[[RpcClient], None], failed: Callable[[DepthidError], None]) -> None:
        for client in reconnecting(lambda: RpcClient(self.board), failed, self._closed, RETRY_S):
            with client:
                try:
                    use(client)
                except DepthidError as error:
                    failed(error)

    def _probe(self) -> None:
        def use(client: RpcClient) -> None:
            edition = None
            while not self._closed.is_set():
                info = client.ask(Describe(), GalleryInfo)
                if info.edition != edition:
                    with suppress(RefusedError):  # it was replaced meanwhile
                        self._read_gallery(client)
                        edition = info.edition
                self._answered_at, self.error = time.monotonic(), None
                self._closed.wait(PROBE_S)

        def failed(error: DepthidError) -> None:
            self.error = error
            self._close_preview()

        self._in_sessions(use, failed)

    def _read_gallery(self, client: RpcClient) -> None:
        try:
            manifest = fetch_manifest(client)
            self.manifest, self.revision = manifest, manifest.revision
        except (NoGalleryError, DamagedError):
            self.manifest, self.revision = Manifest(), None

    def _follow_records(self) -> None:
        def use(client: RpcClient) -> None:
            while not self._closed.is_set():
                watched = time.monotonic() - self._watched_at < WATCHED_S
                if watched and (records := _fetch_records(client, self.records)) != self.records:
                    self.records = records
                self._closed.wait(RECORDS_S if watched else PROBE_S)

        def failed(_: DepthidError) -> None:
            if self.records.current:
                self.records = replace(self.records, held=(), current=False)

        self._in_sessions(use, failed)


def _fetch_records(client: RpcClient, earlier: Records) -> Records:
    """A session's first fetch takes the whole history, and later ones only its end."""
    known, now = earlier.visits if earlier.current else {}, time.time()
    since = min(max((visit.end for visit in known.values()), default=0.0), now) - OVERLAP_S
    try:
        info, fetched = fetch_visits(client, max(since, 0.0))
        held = client.ask(ListReview(), ReviewList).visits if info.review else []
    except RefusedError as error:
        return Records(gaps=[f"{error} Its visits are missing here."], current=True)
    visits = {key: visit for key, visit in known.items() if now - info.days * DAY_S <= visit.end < since}
    matches: Sequence[RecentMatches] = ()
    with suppress(RefusedError):
        matches = fetch_matches(client)
    return Records(visits | {v.id: v for v in fetched}, gaps_in(client.board.device, info), held, matches, True)
