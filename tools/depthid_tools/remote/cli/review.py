"""`depthid review`"""

import argparse
import sys

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid_tools.remote.cli.boards import chosen_boards
from depthid_tools.remote.cli.push import push_and_report
from depthid_tools.remote.cli.visit_formats import as_json, as_table
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.review import BoardReview, Verdict, dismiss, held_visits, resolve


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no VISIT, lists the unnamed visits whose faces are held by boards that have review = true."
    parser.add_argument("visit", nargs="?", metavar="VISIT", help="its id, or the start of it")
    answers = parser.add_mutually_exclusive_group()
    answers.add_argument("--was", metavar="NAME", help="it was this enrolled person")
    answers.add_argument("--enrol", "--enroll", metavar="NAME", help="enrol the visitor as someone new")
    answers.add_argument("--never-name", metavar="LABEL", help="enrol the visitor as someone never to be named")
    answers.add_argument("--dismiss", action="store_true", help="have the board drop the face now")
    answers.add_argument("--json", action="store_true", help="list as JSON")
    parser.add_argument("--force", action="store_true", help="even if the face seems to be someone else's")
    add_board_options(parser)


def run(args: argparse.Namespace) -> int:
    names = {Verdict.MEMBER: args.was, Verdict.NEW: args.enrol, Verdict.NEVER_NAME: args.never_name}
    verdict = next((verdict for verdict, name in names.items() if name is not None), None)
    if bool(args.visit) != bool(verdict or args.dismiss):
        raise DepthidError("Give a VISIT together with --was, --enrol, --never-name or --dismiss, or neither.")
    reviews = held_visits(chosen_boards(args))
    for review in reviews:
        if not review.enabled:
            off = f"{review.board.device}: Review is off. To turn it on, put review = true in the board's settings."
            print(review.error or off, file=sys.stderr)
    if not args.visit:
        _list(reviews, json=args.json)
        return int(any(review.error for review in reviews))
    board, visit_id = _find(reviews, args.visit)
    if verdict is None:
        dismiss(board, visit_id)
        print(f"{board.device} has dropped that face.")
    else:
        print(resolve(board, visit_id, verdict, names[verdict], force=args.force))
        _push(board)
    return 0


def _list(reviews: list[BoardReview], *, json: bool) -> None:
    visits = sorted((visit for review in reviews for visit in review.visits), key=lambda visit: visit.start)
    if json:
        print(as_json(visits))
    elif visits:
        print(as_table(visits, ids=True))
        print('\nNext: "depthid review VISIT" with --was NAME, --enrol NAME, --never-name LABEL or --dismiss.')
    elif any(review.enabled for review in reviews):
        print("No face is held.")


def _find(reviews: list[BoardReview], start: str) -> tuple[Board, str]:
    found = [(each.board, visit.id) for each in reviews for visit in each.visits if visit.id.startswith(start.lower())]
    if len(found) != 1:
        cause = "Several visits begin with" if found else "No board holds the face of a visit"
        raise DepthidError(f'{cause} {start[:40]!r}. "depthid review" lists them.')
    return found[0]


def _push(board: Board) -> None:
    from depthid_tools.remote.enrol import sharing

    try:
        push_and_report(sharing(board))  # never forced: --force here is about the face
    except DepthidError as error:
        raise DepthidError(f"Saved in {board.gallery}, but: {error}") from error
