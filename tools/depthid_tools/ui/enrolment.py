"""Enrolment and review as the page runs them: a refused face becomes a question, and its frames wait for the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.enrolment.enrol import EnrolmentRequest
from depthid.identity.enrolment.errors import KnownFaceError, MixedFacesError, WrongFaceError
from depthid.identity.enrolment.guide import shortfall
from depthid.identity.enrolment.save import enrol_into
from depthid.identity.gallery.manifest import name_key
from depthid.identity.models import Models
from depthid_tools.remote.enrol import capture_at, captured_views
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.review import Verdict, resolve
from depthid_tools.remote.rpc_client import BoardError
from depthid_tools.ui.gallery_file import contents
from depthid_tools.ui.sync import merge_and_push
from depthid_tools.ui.tasks import Question, Task, Tone
from depthid_tools.ui.wording import for_page

DONE_S = 1.5  # for which "Done" shows, and Cancel still saves nothing
TYPED_NAME = "name"  # the key of the choice that comes with a name


@dataclass(frozen=True, slots=True)
class Naming:
    """Under what name, and how, a face is to be saved."""

    name: str
    never_name: bool = False
    replace: bool = False
    force: bool = False


def enrol(task: Task, boards: Sequence[Board], naming: Naming, done_s: float) -> None:
    """At the first of `boards`; the gallery then goes to all."""
    models, board = Models.load(), boards[0]
    captured = capture_at(board, models, naming.name, task.show, task.cancelled, never_name=naming.never_name)
    task.cancelled.wait(done_s)
    task.commit()
    views = captured_views(captured, models)

    def save(naming: Naming) -> None:
        request = EnrolmentRequest(naming.name, views, naming.never_name)
        enrolled = enrol_into(Path(board.gallery), models, request, replace=naming.replace, force=naming.force)
        person, notes = enrolled.person, list(filter(None, (shortfall(captured.covered), *enrolled.notices)))
        text = "\n".join([f"Enrolled {person.member.name}, with {len(person.views)} views.", *notes])
        task.notices.post(Tone.WARNING if notes else Tone.GOOD, text)

    _save_or_ask(task, naming, save)
    task.title, task.device = "Pushing", None
    merge_and_push(task, boards)


def review(task: Task, boards: Sequence[Board], visit_id: str, naming: Naming) -> None:
    """Of a visit at the first of `boards`. The page has shown whether the name is a new one."""

    def save(naming: Naming) -> None:
        known = name_key(naming.name) in {name_key(e.name) for e in contents(Path(boards[0].gallery)).manifest.people}
        verdict = Verdict.NEVER_NAME if naming.never_name else Verdict.MEMBER if known else Verdict.NEW
        task.notices.post(Tone.WARNING, resolve(boards[0], visit_id, verdict, naming.name, force=naming.force))

    _save_or_ask(task, naming, save)
    merge_and_push(task, boards)


def _save_or_ask(task: Task, naming: Naming, save: Callable[[Naming], None]) -> None:
    while True:
        try:
            return save(naming)
        except (MixedFacesError, BoardError):  # no other name would help
            raise
        except DepthidError as refusal:
            text, options = _options(refusal, naming)
        labels = {key: label for key, (label, _) in options.items()} | {TYPED_NAME: "Save under this name"}
        choice, name = task.ask(Question(text, labels))
        naming = Naming(name, naming.never_name) if choice == TYPED_NAME else options[choice][1]


def _options(refusal: DepthidError, naming: Naming) -> tuple[str, dict[str, tuple[str, Naming]]]:
    """What to say, and by key each choice's label and effect."""
    if not isinstance(refusal, KnownFaceError | WrongFaceError):
        return for_page(refusal), {"again": ("Try again", naming)}
    name, owner = naming.name, refusal.known_as
    forced = Naming(name, naming.never_name, naming.replace, force=True)
    if not owner:
        text = f'This is not the face enrolled as "{name}", or too little of it was seen to tell.'
        return text, {"force": (f"It is {name}: save it", forced)}
    options = {"owner": (f"It is {owner}: add these views", Naming(owner))}
    if isinstance(refusal, WrongFaceError):
        return f'This is not the face enrolled as "{name}", but the one enrolled as "{owner}".', options
    text = f'This face is already enrolled as "{owner}". One person under two names gets neither.'
    return text, options | {"force": (f"It is someone else: enrol {name}", forced)}
