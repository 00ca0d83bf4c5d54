"""Enrols whoever stands in front of a board's sensor into the laptop's gallery."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import astuple

from depthid.atomic_file import real_path
from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.enrolment.enrol import Enrolled, EnrolmentRequest, enrol
from depthid.identity.enrolment.guide import Progress, shortfall
from depthid.identity.enrolment.save import check_before_posing, enrol_into
from depthid.identity.gallery.manifest import check_name
from depthid.identity.gallery.store import read_gallery
from depthid.identity.models import Models
from depthid.identity.people import CODE_LENGTH, REGIONS, Person, View
from depthid.service.rpc import messages
from depthid.service.rpc.messages import Answer, BeginEnrolment, Captured, EndEnrolment, FollowEnrolment
from depthid_tools.remote.pairings import Board, paired
from depthid_tools.remote.pull import NoGalleryError, pull
from depthid_tools.remote.rpc_client import RpcClient

FOLLOW_S = 0.1  # between requests for the next hint


def enrol_at(
    board: Board,
    name: str,
    show: Callable[[Progress], None],
    *,
    replace: bool = False,
    force: bool = False,
    never_name: bool = False,
) -> Enrolled:
    """The gallery is saved but not yet pushed."""
    name, models = check_name(name), Models.load()
    captured = capture_at(board, models, name, show, threading.Event(), never_name=never_name)
    request = EnrolmentRequest(name, captured_views(captured, models), never_name)
    enrolled = enrol_into(Path(board.gallery), models, request, replace=replace, force=force)
    return Enrolled(enrolled.person, tuple(filter(None, (shortfall(captured.covered), *enrolled.notices))))


def capture_at(
    board: Board, models: Models, name: str, show: Callable[[Progress], None], cancelled: threading.Event, *,
    never_name: bool,
) -> Captured:  # fmt: skip
    """Guides the person through the turn of the head. Nothing of them is saved."""
    path = Path(board.gallery)
    with RpcClient(board) as client:
        if not path.exists():
            with suppress(NoGalleryError):
                pull(client, path)  # a new laptop starts from what the board has
        check_before_posing(path, name, never_name=never_name)
        threading.Thread(target=_warm_up, args=(models, path)).start()
        return _capture(client, show, cancelled)


def describe(enrolled: Enrolled) -> str:
    result = f"Enrolled {enrolled.person.member.name}, with {len(enrolled.person.views)} views."
    return " ".join((result, *enrolled.notices))


def sharing(board: Board) -> list[Board]:
    """The board, and every paired one that has the same gallery."""
    gallery = real_path(Path(board.gallery))
    others = (other for other in paired() if other.device != board.device)
    return [board, *(other for other in others if real_path(Path(other.gallery)) == gallery)]


def _warm_up(models: Models, path: Path) -> None:
    """A laptop compiles its kernels on first use, for seconds that can as well pass while the person turns."""
    with suppress(DepthidError, OSError):
        for person in read_gallery(path, None).people[:1]:
            views = tuple(map(Encoder(models).renew, person.views[:2]))
            enrol(models, [Person(person.member, views)], person.member.name, views)


def _capture(client: RpcClient, show: Callable[[Progress], None], cancelled: threading.Event) -> Captured:
    answer: Answer = client.ask(BeginEnrolment(), messages.Progress)
    try:
        while not isinstance(answer, Captured):
            if isinstance(answer, messages.Progress):
                show(Progress(answer.hint, answer.covered))
            if cancelled.wait(FOLLOW_S):
                raise DepthidError("The enrolment was cancelled.")
            answer = client.ask(FollowEnrolment(), Answer)
    finally:
        client.send(EndEnrolment())
    show(Progress("done", answer.covered))
    return answer


def captured_views(captured: Captured, models: Models) -> tuple[View, ...]:
    if captured.models != models.fingerprint:
        blank, encoder = np.zeros((REGIONS, CODE_LENGTH), np.int8), Encoder(models)
        return tuple(encoder.renew(View(blank, *astuple(view))) for _, view in captured.views)
    return tuple(
        View(np.frombuffer(codes, np.int8).reshape(REGIONS, CODE_LENGTH), *astuple(view))
        for codes, view in captured.views
    )
