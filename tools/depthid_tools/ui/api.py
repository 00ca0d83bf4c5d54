"""The page's back end. It holds all state, and the page only draws what `state`, `people` and `history` return."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from depthid.atomic_file import real_path
from depthid.cli.commands.pause import set_switch
from depthid.errors import DepthidError
from depthid.identity.enrolment.save import check_before_posing
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import open_gallery
from depthid.identity.gallery.manifest import check_name
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.restore import undo
from depthid.identity.gallery.store import edit_gallery, remove_people
from depthid.identity.gallery.undo import undo_path
from depthid.identity.people import Person
from depthid.service.pause import OFF
from depthid_tools.remote.enrol import sharing
from depthid_tools.remote.pairings import Board, edit_paired, held_elsewhere, paired
from depthid_tools.remote.review import dismiss, held_views
from depthid_tools.ui.board_monitor import BoardMonitor
from depthid_tools.ui.enrolment import DONE_S, TYPED_NAME, Naming, enrol, review
from depthid_tools.ui.fleet_monitor import FleetMonitor
from depthid_tools.ui.gallery_file import contents
from depthid_tools.ui.pairing import PairingForm, pair
from depthid_tools.ui.pictures import live_view, portrait
from depthid_tools.ui.records import RecordCache, gaps
from depthid_tools.ui.sync import merge_and_push, pull_and_report
from depthid_tools.ui.tasks import Notices, Task, TaskRunner, Tone
from depthid_tools.ui.wording import for_page


class ApiRequest(Struct, frozen=True):
    """The fields that the page may send with an action."""

    device: str = ""  # the board that the page shows; its gallery is the one meant
    id: str = ""  # of a person or a visit
    number: int = 0  # of a notice or a question
    name: str = ""
    choice: str = ""
    replace: bool = False
    never_name: bool = False
    day: str = ""
    limit: Annotated[int, Meta(ge=0)] = 0
    pairing: PairingForm = PairingForm()


class Api:
    """The actions that the page can request, by name. Each returns a value that can be encoded as JSON."""

    def __init__(self, boards: Callable[[], Sequence[Board]], done_s: float = DONE_S) -> None:
        """`boards` is asked for every request, so a change of pairing shows at once."""
        self._boards, self.done_s = boards, done_s
        self._fleet, self._records, self._runner = FleetMonitor(), RecordCache(), TaskRunner()
        self._notices = Notices(self._fleet.watch_for_change)
        self.actions: dict[str, Callable[[ApiRequest], object]] = {
            "state": self._state,
            "people": lambda request: self._records.people(self._monitors(), self._gallery(request)),
            "history": lambda request: self._records.history(self._monitors(), request.day, request.limit),
            "picture": lambda request: live_view(self._monitor(request).preview()),
            "portrait": self._portrait,
            "visitor": lambda request: portrait(held_views(self._monitor(request).board, request.id)),
            "pair": self._pair,
            "forget": lambda request: edit_paired(lambda boards: boards.pop(request.device, None)),
            "resume": lambda request: set_switch(self._monitor(request).board.broker, request.device, OFF),
            "rename": lambda request: self._edit(request, lambda g, person: g.renamed(person, request.name)),
            "never-name": lambda request: self._edit(request, lambda g, p: g.with_never_name(p, request.never_name)),
            "remove": self._remove,
            "undo": self._undo,
            "push": lambda request: self._start("Pushing", request, merge_and_push),
            "pull": lambda request: self._start("Pulling", request, pull_and_report),
            "enrol": self._enrol,
            "review": self._review,
            "dismiss": lambda request: dismiss(self._monitor(request).board, request.id),
            "answer": self._answer,
            "cancel": self._cancel,
            "close": lambda request: self._notices.close(request.number),
        }

    def close(self) -> None:
        self._fleet.follow([])

    def _state(self, request: ApiRequest) -> object:
        task, problem = self._runner.task, None
        try:
            monitors = self._monitors()
        except DepthidError as error:
            monitors, problem = [], for_page(error)
        for monitor in monitors:
            monitor.watch()
        boards = {monitor.board.device: monitor.board for monitor in monitors}
        shown = boards.get((task and task.device) or request.device) or next(iter(boards.values()), None)
        state = {
            "device": shown.device if shown else "",
            "boards": [self._fleet.state(monitor) for monitor in monitors],
            "problem": problem,
            "task": task and task.state(),
            "notices": self._notices.current(),
            "version": self._records.version(monitors),
            "gaps": list(gaps(monitors)),
        }
        return state | _gallery_state(shown, list(boards.values())) if shown else state

    def _portrait(self, request: ApiRequest) -> str:
        with open_gallery(self._gallery(request)) as reader:
            return portrait(reader.views_of(request.id))

    def _pair(self, request: ApiRequest) -> str:
        shown = next((board.gallery for board in paired() if board.device == request.device), None)
        board = pair(request.pairing, shown)
        self._notices.post(Tone.GOOD, f"Paired with {board.device}.")
        return board.device

    def _edit(self, request: ApiRequest, change: Callable[[Gallery, Person], Gallery]) -> None:
        edit_gallery(self._gallery(request), None, lambda gallery: change(gallery, _person(gallery, request.id)))

    def _remove(self, request: ApiRequest) -> None:
        path = self._gallery(request)
        removed = {member.id: member.name for member in remove_people(path, ids=[request.id])}
        for sentence in held_elsewhere(path, removed):
            self._notices.post(Tone.WARNING, sentence)

    def _undo(self, request: ApiRequest) -> None:
        restored = undo(self._gallery(request))
        text = "\n".join([f"Undone: {summary(restored.changes) or 'nobody was missing'}.", *restored.notes])
        self._notices.post(Tone.WARNING if restored.notes else Tone.GOOD, text)

    def _enrol(self, request: ApiRequest) -> None:
        naming, boards = self._naming(request), self._sharing(request)
        task = Task(f"Enrolling {naming.name}", self._notices, boards[0].device)
        self._runner.start(task, lambda task: enrol(task, boards, naming, self.done_s))

    def _review(self, request: ApiRequest) -> None:
        naming = self._naming(request)
        self._start("Saving the visitor", request, lambda task, boards: review(task, boards, request.id, naming))

    def _naming(self, request: ApiRequest) -> Naming:
        """Raises what the form can still put right."""
        if problem := contents(self._gallery(request)).problem:
            raise DepthidError(problem)
        check_before_posing(self._gallery(request), request.name, never_name=request.never_name)
        return Naming(check_name(request.name), request.never_name, request.replace)

    def _start(self, title: str, request: ApiRequest, work: Callable[[Task, Sequence[Board]], None]) -> None:
        boards = self._sharing(request)
        self._runner.start(Task(title, self._notices), lambda task: work(task, boards))

    def _answer(self, request: ApiRequest) -> None:
        name = check_name(request.name) if request.choice == TYPED_NAME else ""
        if task := self._runner.task:
            task.answer(request.number, request.choice, name)

    def _cancel(self, _: ApiRequest) -> None:
        if not ((task := self._runner.task) and task.cancel()):
            self._notices.post(Tone.WARNING, "It was too late to cancel. If someone was enrolled, you can remove them.")

    def _monitors(self) -> list[BoardMonitor]:
        return list(self._fleet.follow(self._boards()).values())

    def _monitor(self, request: ApiRequest) -> BoardMonitor:
        if monitor := self._fleet.follow(self._boards()).get(request.device):
            return monitor
        raise DepthidError("That board is not paired.")

    def _gallery(self, request: ApiRequest) -> Path:
        return Path(self._monitor(request).board.gallery)

    def _sharing(self, request: ApiRequest) -> list[Board]:
        """The board, and then the others that have its gallery: on this page, or else by their pairing."""
        board = self._monitor(request).board
        boards = {other.device: other for other in (*sharing(board), *_same_gallery(board, self._boards()))}
        return list(boards.values())


def _gallery_state(shown: Board, boards: Sequence[Board]) -> dict[str, object]:
    path = Path(shown.gallery)
    gallery = contents(path)
    return {
        "problem": gallery.problem or for_page(gallery.manifest.set_aside(gallery.manifest.models) or ""),
        "empty": not (gallery.manifest.people or gallery.problem),
        "sharing": [board.device for board in _same_gallery(shown, boards)],
        "undo": summary([entry.name for entry in contents(undo_path(path)).manifest.people]),
    }


def _same_gallery(board: Board, boards: Sequence[Board]) -> list[Board]:
    return [other for other in boards if real_path(Path(other.gallery)) == real_path(Path(board.gallery))]


def _person(gallery: Gallery, person_id: str) -> Person:
    for person in gallery.people:
        if person.member.id == person_id:
            return person
    raise DepthidError("That person is no longer in the gallery.")
