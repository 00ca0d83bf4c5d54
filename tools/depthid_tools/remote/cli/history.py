"""`depthid history`"""

import argparse
import re
import sys
from collections import Counter
from datetime import datetime, time, timedelta

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid.service.visit import Outcome
from depthid_tools.remote.advice import advise
from depthid_tools.remote.cli.boards import chosen_boards
from depthid_tools.remote.cli.visit_formats import as_csv, as_json, as_table
from depthid_tools.remote.history import History, fetch_history
from depthid_tools.remote.pairings import config_folder, paired

_WHEN = "today, yesterday, an age such as 30m, 12h, 7d or 2w, or a date such as 2027-01-31 or 2027-01-31T18:00"
_UNITS_S = {
    spelling: seconds
    for spellings, seconds in (
        ("s sec second", 1), ("m min minute", 60), ("h hr hour", 3600), ("d day", 86_400), ("w week", 604_800)
    )
    for spelling in spellings.split()
}  # fmt: skip


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Merges all paired boards, unless --device names one. Exits with 1 if a board could not be asked."
    parser.add_argument("--since", metavar="WHEN", help=_WHEN)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true")
    formats.add_argument("--csv", action="store_true")
    add_board_options(parser)


def run(args: argparse.Namespace) -> int:
    since = 0.0 if args.since is None else parse_since(args.since, datetime.now())
    if not args.gallery and not paired():
        args.gallery = config_folder() / "people.gallery"  # it need not exist: the board has the names too
    history = fetch_history(chosen_boards(args), since)
    answered = [board.days is not None for board in history.boards]
    if args.json or args.csv:
        print((as_json if args.json else as_csv)(history.visits))
    elif any(answered):
        print(*_report(history), sep="\n")
    for gap in history.gaps:
        print(gap, file=sys.stderr)
    return int(not all(answered))


def parse_since(text: str, now: datetime) -> float:
    """A Unix time. Days, and dates without a zone, are local."""
    words = text.strip().lower()
    if words in ("today", "yesterday"):
        return datetime.combine(now.date() - timedelta(words == "yesterday"), time(), now.tzinfo).timestamp()
    age = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?) *([a-z]+?)s?(?: ago)?", words)
    if age and age[2] in _UNITS_S and not words.endswith("ms"):
        return now.timestamp() - float(age[1]) * _UNITS_S[age[2]]
    try:
        since = datetime.fromisoformat(words.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise DepthidError(f"--since {text[:40]!r} is not a time. Give {_WHEN}.") from None
    if since > now.timestamp():
        raise DepthidError(f"--since {text!r} lies in the future. Dates read year-month-day.")
    return since


def _report(history: History) -> list[str]:
    if not history.visits:
        return ["No visits."]
    counts = Counter(visit.outcome for visit in history.visits)
    outcomes = ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome)
    total = f"{counts.total()} visit{'s' * (counts.total() > 1)}: {outcomes}."
    return [as_table(history.visits), "", total, *advise(history.visits)]
