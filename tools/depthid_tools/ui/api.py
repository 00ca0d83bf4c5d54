"""All that the page can ask for. Each method answers with something that JSON can carry."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import open_gallery, read_manifest
from depthid.identity.gallery.manifest import Manifest, check_name
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import edit_gallery, remove_people
from depthid.identity.people import Person
from depthid.service.rpc.messages import Progress
from depthid_tools.remote.enrol import enrol_at, sharing
from depthid_tools.remote.pairings import Board, held_elsewhere
from depthid_tools.remote.pull import pull
from depthid_tools.remote.push import push_all
from depthid_tools.remote.rpc_client import RpcClient
from depthid_tools.ui.fleet_monitor import FleetMonitor
from depthid_tools.ui.pictures import live_view, portrait


class ApiRequest(Struct, frozen=True):
    device: str = ""  # the board that the page shows; its gallery is the one meant
    id: str = ""
    name: str = ""
    replace: bool = False
    never_name: bool = False


@dataclass(slots=True)
class Task:
    """The one slow thing under way."""

    title: str
    share: float | None = None
    progress: Progress | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def report(self, share: float) -> None:
        self.share = share

    def show(self, progress: Progress) -> None:
        self.progress = progress


class Api:
    def __init__(self, boards: Sequence[Board]) -> None:
        self._boards = {board.device: board for board in boards}
        self._monitor = FleetMonitor(boards)
        self._task: Task | None = None
        self._busy = threading.Lock()
        self.actions: dict[str, Callable[[ApiRequest], object]] = {
            "state": self._state,
            "picture": lambda ask: live_view(self._monitor.preview(self._board(ask))),
            "portrait": self._portrait,
            "rename": self._rename,
            "remove": self._remove,
            "push": lambda ask: self._slowly("Pushing", self._push, ask),
            "pull": lambda ask: self._slowly("Pulling", self._pull, ask),
            "enrol": lambda ask: self._slowly(f"Enrolling {check_name(ask.name)}", self._enrol, ask),
            "cancel": self._cancel,
        }

    def close(self) -> None:
        self._monitor.close()

    def _state(self, ask: ApiRequest) -> object:
        shown, task = self._boards.get(ask.device) or self._board(ApiRequest()), self._task
        contents = {gallery: _contents(Path(gallery)) for gallery in {b.gallery for b in self._boards.values()}}
        index, _, problem = contents[shown.gallery]
        boards = [self._monitor.status(board, contents[board.gallery][1]) for board in self._boards.values()]
        return {
            "device": shown.device,
            "boards": boards,
            "problem": problem or index.set_aside(index.models),
            "behind": [b.device for b in boards if b.lags and self._boards[b.device].gallery == shown.gallery],
            "people": [
                {"id": e.id, "name": e.name, "views": e.view_count, "never_name": e.never_name, "look": e.views.sha256}
                for e in sorted(index.people, key=lambda entry: entry.name.casefold())
            ],
            "events": [(device, event) for device, event in self._monitor.events.copy() if device in self._boards],
            "task": task and {"title": task.title, "share": task.share, "progress": task.progress},
        }

    def _portrait(self, ask: ApiRequest) -> str:
        with open_gallery(Path(self._board(ask).gallery)) as reader:
            return portrait(reader.views_of(ask.id))

    def _rename(self, ask: ApiRequest) -> str:
        path = Path(self._board(ask).gallery)
        edit_gallery(path, None, lambda gallery: gallery.renamed(_person(gallery, ask.id), ask.name))
        return f"Renamed to {check_name(ask.name)}."

    def _remove(self, ask: ApiRequest) -> str:
        path = Path(self._board(ask).gallery)
        removed = {member.id: member.name for member in remove_people(path, ids=[ask.id])}
        return "\n".join(["Removed here. The boards forget them when you push.", *held_elsewhere(path, removed)])

    def _slowly(self, title: str, work: Callable[[ApiRequest, Task], str], ask: ApiRequest) -> str:
        if not self._busy.acquire(blocking=False):
            raise DepthidError("Something else is still under way. Wait for it to end.")
        self._task = Task(title)
        try:
            return work(ask, self._task)
        finally:
            self._task = None
            self._busy.release()

    def _push(self, ask: ApiRequest, task: Task) -> str:
        outcomes = push_all(sharing(self._board(ask)), report=task.report)
        text = "\n".join(outcome.text for outcome in outcomes)
        if not all(outcome.stored for outcome in outcomes):
            raise DepthidError(text)
        return text

    def _pull(self, ask: ApiRequest, task: Task) -> str:
        board = self._board(ask)
        with RpcClient(board) as line:
            pulled = pull(line, Path(board.gallery), task.report)
        return "\n".join([f"From {board.device}: {summary(pulled.changes) or 'no changes'}.", *pulled.notes])

    def _enrol(self, ask: ApiRequest, task: Task) -> str:
        board = self._board(ask)
        result = enrol_at(
            board, ask.name, task.show, replace=ask.replace, never_name=ask.never_name, cancelled=task.cancelled
        )
        try:
            return f"{result}\n{self._push(ask, task)}"
        except DepthidError as error:
            raise DepthidError(f"{result}\n{error}") from error

    def _cancel(self, _: ApiRequest) -> str:
        if task := self._task:
            task.cancelled.set()
        return ""

    def _board(self, ask: ApiRequest) -> Board:
        if ask.device and ask.device not in self._boards:
            raise DepthidError("That board is not paired.")
        return self._boards[ask.device or next(iter(self._boards))]


def _person(gallery: Gallery, person_id: str) -> Person:
    for person in gallery.people:
        if person.member.id == person_id:
            return person
    raise DepthidError("That person is no longer in the gallery.")


def _contents(path: Path) -> tuple[Manifest, str | None, str | None]:
    """The index, its revision, and what is wrong with the file."""
    if not path.exists():
        return Manifest(), None, None
    status = path.stat()
    return _checked_contents(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16)
def _checked_contents(path: Path, _edition: tuple[int, ...]) -> tuple[Manifest, str | None, str | None]:
    try:
        index = read_manifest(path)
    except (DepthidError, OSError) as error:
        return Manifest(), None, str(error)
    return index, index.revision, None
