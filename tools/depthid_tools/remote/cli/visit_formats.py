"""Visits as a table, JSON or CSV."""

import csv
import io
import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec
import numpy as np
from msgspec.structs import replace

from depthid.cli.table import format_table
from depthid_tools.remote.history import ListedVisit

SHORT_ID = 8  # characters of a visit's id in a table
_HEADING = ("start", "seconds", "board", "who", "why", "nearest", "path")


def as_table(visits: Sequence[ListedVisit], *, ids: bool = False) -> str:
    """In local time."""
    rows = [_HEADING, *map(_row, visits)]
    if ids:
        firsts = ("visit", *(visit.id[:SHORT_ID] for visit in visits))
        rows = [(first, *row) for first, row in zip(firsts, rows, strict=True)]
    return format_table(rows)


def as_json(visits: Sequence[ListedVisit]) -> str:
    """With times as the `visit` topic has them."""
    dated = [replace(visit, start=start, end=end) for visit, start, end in _with_timestamps(visits)]
    return msgspec.json.encode(dated).decode()


def as_csv(visits: Sequence[ListedVisit]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(ListedVisit.__struct_fields__)
    writer.writerows(
        (
            _text(v.device), v.id, start, end, v.outcome, _text(v.person), v.person_id,
            v.reason, v.nearest_m, v.came_from, v.went_to, _text(v.closest), v.closest_id,
        )
        for v, start, end in _with_timestamps(visits)
    )  # fmt: skip
    return file.getvalue().removesuffix("\n")


def _with_timestamps(visits: Sequence[ListedVisit]) -> Iterator[tuple[ListedVisit, str, str]]:
    """As `payloads.timestamp` writes them, but all at once, which is several times faster."""
    seconds = np.array([[visit.start for visit in visits], [visit.end for visit in visits]])
    texts = np.datetime_as_string(np.rint(seconds * 1e6).astype("datetime64[us]"), "ms").tolist()
    return ((visit, f"{start}+00:00", f"{end}+00:00") for visit, start, end in zip(visits, *texts, strict=True))


@lru_cache(maxsize=4096)
def _text(name: str | None) -> str | None:
    """An apostrophe keeps a spreadsheet from reading a formula, number or date, also where it splits at semicolons."""
    if name is None:
        return None
    name = re.sub(r";(?=[\s\"]*[=+@-])", ";'", name)
    return name if name[:1].isalpha() and name.casefold() not in ("true", "false") else f"'{name}"


def _row(visit: ListedVisit) -> tuple[str, ...]:
    why = visit.reason or ""
    if visit.closest:
        why = f"{why}; most like {visit.closest}" if why else f"most like {visit.closest}"
    return (
        time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(visit.start)),
        f"{visit.end - visit.start:.0f}",
        visit.device,
        visit.person or f"({visit.person_id or visit.outcome})",
        why,
        "" if visit.nearest_m is None else f"{visit.nearest_m:.1f} m",
        f"{visit.came_from or '?'} > {visit.went_to or '?'}" if visit.came_from or visit.went_to else "",
    )
