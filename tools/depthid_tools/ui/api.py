"""The page's back end. Each action returns a value that can be encoded as JSON."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from depthid.errors import DepthidError
from depthid.identity.enrolment.guide import Progress
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import open_gallery, read_manifest
from depthid.identity.gallery.manifest import Manifest, check_name
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import edit_gallery, remove_people
from depthid.identity.people import Person
from depthid_tools.remote.enrol import describe, enrol_at, sharing
from depthid_tools.remote.pairings import Board, held_elsewhere
from depthid_tools.remote.pull import pull
from depthid_tools.remote.push import push_all
from depthid_tools.remote.rpc_client import RpcClient
from depthid_tools.ui.fleet_monitor import FleetMonitor
from depthid_tools.ui.pictures import live_view, portrait


class ApiRequest(Struct, frozen=True):
    """The fields that the page may send with an action."""

    device: str = ""  # the board that the page shows; its gallery is the one meant
    id: str = ""
    name: str = ""
    replace: bool = False
    never_name: bool = False


@dataclass(slots=True)
class Task:
    """The push, pull or enrolment that is running; there is at most one."""

    title: str
    share: float | None = None
    progress: Progress | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def report(self, share: float) -> None:
        self.share = share

    def show(self, progress: Progress) -> None:
        self.progress = progress


class Api:
    """The actions that the page can request, by name."""

    def __init__(self, boards: Sequence[Board]) -> None:
        self._boards = {board.device: board for board in boards}
        self._monitor = FleetMonitor(boards)
        self._task: Task | None = None
        self._busy = threading.Lock()
        self.actions: dict[str, Callable[[ApiRequest], object]] = {
            "state": self._state,
            "picture": lambda request: live_view(self._monitor.preview(self._board(request))),
            "portrait": self._portrait,
            "rename": self._rename,
            "remove": self._remove,
            "push": lambda request: self._run_task("Pushing", self._push, request),
            "pull": lambda request: self._run_task("Pulling", self._pull, request),
            "enrol": lambda request: self._run_task(f"Enrolling {check_name(request.name)}", self._enrol, request),
            "cancel": self._cancel,
        }

    def close(self) -> None:
        self._monitor.close()

    def _state(self, request: ApiRequest) -> object:
        shown, task = self._boards.get(request.device) or self._board(ApiRequest()), self._task
        contents = {gallery: _contents(Path(gallery)) for gallery in {b.gallery for b in self._boards.values()}}
        manifest, _, problem = contents[shown.gallery]
        boards = [self._monitor.status(board, contents[board.gallery][1]) for board in self._boards.values()]
        return {
            "device": shown.device,
            "boards": boards,
            "problem": problem or manifest.set_aside(manifest.models),
            "behind": [b.device for b in boards if b.lags and self._boards[b.device].gallery == shown.gallery],
            "people": [
                {"id": e.id, "name": e.name, "views": e.view_count, "never_name": e.never_name, "hash": e.views.sha256}
                for e in sorted(manifest.people, key=lambda entry: entry.name.casefold())
            ],
            "events": [(device, event) for device, event in self._monitor.events.copy() if device in self._boards],
            "task": task and {"title": task.title, "share": task.share, "progress": task.progress},
        }

    def _portrait(self, request: ApiRequest) -> str:
        with open_gallery(Path(self._board(request).gallery)) as reader:
            return portrait(reader.views_of(request.id))

    def _rename(self, request: ApiRequest) -> str:
        path = Path(self._board(request).gallery)
        edit_gallery(path, None, lambda gallery: gallery.renamed(_person(gallery, request.id), request.name))
        return f"Renamed to {check_name(request.name)}."

    def _remove(self, request: ApiRequest) -> str:
        path = Path(self._board(request).gallery)
        removed = {member.id: member.name for member in remove_people(path, ids=[request.id])}
        return "\n".join(["Removed here. The boards forget them when you push.", *held_elsewhere(path, removed)])

    def _run_task(self, title: str, work: Callable[[ApiRequest, Task], str], request: ApiRequest) -> str:
        if not self._busy.acquire(blocking=False):
            raise DepthidError("A push, pull or enrolment is still running. Wait for it to end.")
        self._task = Task(title)
        try:
            return work(request, self._task)
        finally:
            self._task = None
            self._busy.release()

    def _push(self, request: ApiRequest, task: Task) -> str:
        results = push_all(sharing(self._board(request)), report=task.report)
        text = "\n".join(result.text for result in results)
        if not all(result.stored for result in results):
            raise DepthidError(text)
        return text

    def _pull(self, request: ApiRequest, task: Task) -> str:
        board = self._board(request)
        with RpcClient(board) as client:
            pulled = pull(client, Path(board.gallery), task.report)
        return "\n".join([f"From {board.device}: {summary(pulled.changes) or 'no changes'}.", *pulled.notes])

    def _enrol(self, request: ApiRequest, task: Task) -> str:
        flags = {"replace": request.replace, "never_name": request.never_name}
        result = describe(enrol_at(self._board(request), request.name, task.show, task.cancelled, **flags))
        try:
            return f"{result}\n{self._push(request, task)}"
        except DepthidError as error:
            raise DepthidError(f"{result}\n{error}") from error

    def _cancel(self, _: ApiRequest) -> str:
        if task := self._task:
            task.cancelled.set()
        return ""

    def _board(self, request: ApiRequest) -> Board:
        if request.device and request.device not in self._boards:
            raise DepthidError("That board is not paired.")
        return self._boards[request.device or next(iter(self._boards))]


def _person(gallery: Gallery, person_id: str) -> Person:
    for person in gallery.people:
        if person.member.id == person_id:
            return person
    raise DepthidError("That person is no longer in the gallery.")


def _contents(path: Path) -> tuple[Manifest, str | None, str | None]:
    """The manifest, its revision, and what is wrong with the file."""
    if not path.exists():
        return Manifest(), None, None
    status = path.stat()
    return _checked_contents(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16)
def _checked_contents(path: Path, _file_identity: tuple[int, ...]) -> tuple[Manifest, str | None, str | None]:
    try:
        manifest = read_manifest(path)
    except (DepthidError, OSError) as error:
        return Manifest(), None, str(error)
    return manifest, manifest.revision, None
