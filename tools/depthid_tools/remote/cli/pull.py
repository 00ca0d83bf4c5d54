"""`depthid pull`"""

import argparse
import json
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid.identity.gallery.diff import summary
from depthid_tools.remote.cli.boards import one_or_all
from depthid_tools.remote.cli.progress_bar import progress_bar
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import NoGalleryError, other_gallery, pull
from depthid_tools.remote.rpc_client import OfflineError, RpcClient


@dataclass(frozen=True, slots=True)
class _Outcome:
    """How the pull from one board ended, as `--json` prints it."""

    device: str
    gallery: str
    error: str | None = None
    offline: bool = False
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unpushed: list[str] = field(default_factory=list)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Changes that were not yet pushed are kept, and nobody who was removed comes back."
    parser.add_argument("--all", action="store_true", help="from every paired board, each into its gallery")
    parser.add_argument("--force", action="store_true", help="even if it removes most of the people here")
    parser.add_argument("--json", action="store_true", help="print each board's result as JSON")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    outcomes = [_pull(board, args) for board in one_or_all(args)]
    if args.json:
        print(json.dumps({"boards": [asdict(outcome) for outcome in outcomes]}))
    if len(outcomes) == 1 and outcomes[0].error:
        raise DepthidError(outcomes[0].error)
    for place, outcome in enumerate(outcomes):
        if outcome.error:
            print(outcome.error, file=sys.stderr)
        elif not args.json:
            _print(outcome, outcomes[place + 1 :], with_device=args.all)
    if missed := [outcome.device + " (offline)" * outcome.offline for outcome in outcomes if outcome.error]:
        raise DepthidError(f'Not pulled from {", ".join(missed)}. "depthid pull --all" tries again.')


def _pull(board: Board, args: argparse.Namespace) -> _Outcome:
    try:
        with RpcClient(board) as client, progress_bar(f"Pulling from {board.device}") as show:
            pulled = pull(client, Path(board.gallery), show, force=args.force)
    except DepthidError as error:
        if args.all and isinstance(error, NoGalleryError):
            return _Outcome(board.device, board.gallery, notes=[str(error)])
        return _Outcome(board.device, board.gallery, str(error), isinstance(error, OfflineError))
    return _Outcome(board.device, board.gallery, changes=pulled.changes, notes=pulled.notes, unpushed=pulled.unpushed)


def _print(outcome: _Outcome, later: list[_Outcome], *, with_device: bool) -> None:
    device, origin = outcome.device, f" from {outcome.device}" * with_device
    print(f"{outcome.gallery}: {summary(outcome.changes) or 'no changes'}{origin}", *outcome.notes, sep="\n")
    since = [change for other in later if other.gallery == outcome.gallery for change in other.changes]
    if own := other_gallery(device, Path(outcome.gallery)):
        print(f'{device} keeps {own} as its gallery here. A "depthid push" with this --gallery would change that.')
    elif unpushed := outcome.unpushed + since:
        print(f"Still to push to {device}: {summary(unpushed)}")
