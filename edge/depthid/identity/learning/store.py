"""The file in which a board keeps what it has learned. It holds surfaces and no codes, so it outlives the models.

A header holds the format's number and the SHA-256 of the rest, which is MessagePack: a `PersonRecord` for each id.
"""

import hashlib
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from depthid.atomic_file import AtomicFile
from depthid.errors import DepthidError
from depthid.identity.gallery.format import Day, StoredView
from depthid.identity.gallery.manifest import MAX_PEOPLE, Token
from depthid.identity.learning.strength import KEPT_MARGINS, Margin, RecentMatches

SUFFIX = ".learned"
MAX_LEARNED_VIEWS = 8  # of each person
_MAGIC, _FORMAT = b"depthid learned\n", 1
_HEADER = struct.Struct("<16sI32s")
_MAX_BYTES = 16 << 20  # several times the most that a board writes


class PersonRecord(Struct, frozen=True):
    """All that a board has learned of one person."""

    enrolled: tuple[tuple[int, int], ...]  # the `View.key` of each enrolled view, by which a new enrolment is noticed
    margins: Annotated[tuple[Margin, ...], Meta(max_length=KEPT_MARGINS)] = ()  # of named visits, oldest first
    last_day: Day = 0
    views: Annotated[tuple[StoredView, ...], Meta(max_length=MAX_LEARNED_VIEWS)] = ()  # oldest first
    growth: Annotated[int, Meta(ge=-50, le=50)] = 0  # percent by which the newest of them exceed the enrolled size
    learned_day: Day = 0
    best_margin: Annotated[float, Meta(ge=0)] = 0.0  # against the enrolled views; it fades from day to day


Records = Mapping[str, PersonRecord]  # by the person's id
_Stored = Annotated[dict[Token, PersonRecord], Meta(max_length=MAX_PEOPLE)]


def read_records(path: Path) -> Records:
    """Empty if there is no file."""
    try:
        with path.open("rb") as file:
            header, body = file.read(_HEADER.size), file.read(_MAX_BYTES)
    except FileNotFoundError:
        return {}
    magic, version, checksum = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    if magic == _MAGIC and version > _FORMAT:
        raise DepthidError(f"{path} has format {version}; this release reads {_FORMAT}.")
    if (magic, checksum) != (_MAGIC, hashlib.sha256(body).digest()):
        raise DepthidError(f"{path} is damaged.")
    try:
        records: Records = msgspec.msgpack.decode(body, type=_Stored)
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{path} is damaged.") from error
    return records


def write_records(path: Path, records: Records) -> None:
    """With no records there is no file."""
    if not records:
        delete_records(path)
        return
    body = msgspec.msgpack.encode(records)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with AtomicFile(path) as new:
        new.file.write(_HEADER.pack(_MAGIC, _FORMAT, hashlib.sha256(body).digest()) + body)
        new.commit()


def delete_records(path: Path) -> None:
    for file in (path, AtomicFile.location(path)):
        if file.exists():  # on a read-only disk, even deleting a missing file fails
            file.unlink()


def recent_matches(records: Records) -> list[RecentMatches]:
    """Whoever was named last comes first."""
    named = sorted(records.items(), key=lambda item: -item[1].last_day)
    return [RecentMatches.of(key, r.margins, r.last_day, len(r.views)) for key, r in named if r.margins]
