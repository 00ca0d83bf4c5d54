"""The owner's answers about an unnamed visit whose face a board still holds. Each goes through the usual enrolment."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.format import StoredView, read_manifest
from depthid.identity.gallery.manifest import check_name
from depthid.identity.people import View
from depthid.service.rpc.messages import Captured, DismissReview, Done, FetchReview, ListReview, ReviewList
from depthid_tools.remote.history import ListedVisit, with_names
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import NoGalleryError, pull
from depthid_tools.remote.rpc_client import RpcClient

_ADDED_VIEWS = 4  # one visit's views are much alike, and must not push out half of a good enrolment


class Verdict(StrEnum):
    """What the owner says of a visitor."""

    MEMBER = "was"
    NEW = "enrol"
    NEVER_NAME = "never-name"


@dataclass(frozen=True, slots=True)
class BoardReview:
    """The visits whose faces one board holds, oldest first."""

    board: Board
    enabled: bool = False
    visits: list[ListedVisit] = field(default_factory=list)
    error: str | None = None  # why the board could not be asked


def held_visits(boards: Sequence[Board]) -> list[BoardReview]:
    return [_board_review(board) for board in boards]


def held_views(board: Board, visit_id: str) -> list[StoredView]:
    """For a picture of the visitor: the views share one frame, so their mean is the fused face."""
    with RpcClient(board) as client:
        return [view for _, view in client.ask(FetchReview(visit_id), Captured).views]


def dismiss(board: Board, visit_id: str) -> None:
    with RpcClient(board) as client:
        client.ask(DismissReview(visit_id), Done)


def resolve(board: Board, visit_id: str, verdict: Verdict, name: str, *, force: bool = False) -> str:
    """Returns what to tell the user. The gallery is saved but not yet pushed.

    A refusal is one of `enrolment.errors`, and the board then keeps the face for another answer.
    """
    from depthid.identity.enrolment.enrol import EnrolmentRequest  # slow, and needless for a list
    from depthid.identity.enrolment.save import enrol_into
    from depthid.identity.models import Models
    from depthid_tools.remote.enrol import captured_views

    name, path, models = check_name(name), Path(board.gallery), Models.load()
    with RpcClient(board) as client:
        views = captured_views(client.ask(FetchReview(visit_id), Captured), models)
        if not path.exists():
            with suppress(NoGalleryError):
                pull(client, path)
        _check_name_fits(path, name, verdict)
        if verdict is Verdict.MEMBER:
            views = views_to_add(views)
        enrolled = enrol_into(path, models, EnrolmentRequest(name, views, verdict is Verdict.NEVER_NAME), force=force)
        with suppress(DepthidError):  # the enrolment stands, and the board drops the face within a day anyway
            client.ask(DismissReview(visit_id), Done)
    person = enrolled.person
    result = "Added the visit to" if verdict is Verdict.MEMBER else "Enrolled"
    return " ".join((f"{result} {person.member.name}, who has {len(person.views)} views.", *enrolled.notices))


def views_to_add(views: tuple[View, ...]) -> tuple[View, ...]:
    """Those of a visit that go to someone already enrolled."""
    return views[:: max(math.ceil(len(views) / _ADDED_VIEWS), 1)]


def _check_name_fits(path: Path, name: str, verdict: Verdict) -> None:
    """A mistyped name must not become a new person, nor a visitor join someone by chance."""
    known = path.exists() and any(entry.name.casefold() == name.casefold() for entry in read_manifest(path).people)
    if verdict is Verdict.MEMBER and not known:
        raise DepthidError(f'Nobody is enrolled as "{name}". Check the name, or enrol the visitor as someone new.')
    if verdict is Verdict.NEW and known:
        raise DepthidError(f'"{name}" is enrolled already. Say that the visitor was them, or choose another name.')


def _board_review(board: Board) -> BoardReview:
    try:
        with RpcClient(board) as client:
            held = client.ask(ListReview(), ReviewList)
            return BoardReview(board, held.enabled, with_names(client, held.visits))
    except DepthidError as error:
        return BoardReview(board, error=str(error))
