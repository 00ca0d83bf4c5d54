"""A gallery's table of contents: who is in it, who was removed, and which edits it has seen. Needs no numpy."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from depthid.errors import DepthidError

ADAPTATION = "adaptation"  # the section that holds only with the models it was trained beside

# Each limit is far above any household's need, and bounds what a foreign file can make a reader hold.
MAX_PEOPLE = 4000
MAX_VIEWS_EACH = 256
MAX_VIEWS_IN_ALL = 64_000
MAX_BLOCK_BYTES = 4 << 20
MAX_NAME_LENGTH = 64

# Control codes, lone surrogates, line separators and direction overrides can all disguise a name or break a line.
_UNSAFE = r"\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069\ufeff"
# These draw nothing, and come along with pasted text. Joiners are not among them: Persian and emoji need those.
_INVISIBLE = r"\u00ad\u115f\u1160\u200b\u200e\u200f\u2060-\u2064\u2800\u3164\uffa0"

Token = Annotated[str, Meta(pattern=r"\A[0-9a-f]{1,64}\Z")]
Label = Annotated[str, Meta(pattern=rf"\A[^{_UNSAFE}]*\Z", max_length=128)]
Name = Annotated[str, Meta(pattern=rf"\A[^{_UNSAFE}]+\Z", max_length=MAX_NAME_LENGTH)]


class Edits(Struct, frozen=True, array_like=True):
    """A random stamp for every change ever made to each part of a person.

    A copy that lacks one of another's stamps has not seen that change. No clock or common ancestor is needed.
    """

    name: frozenset[Token] = frozenset()
    never_name: frozenset[Token] = frozenset()
    views: frozenset[Token] = frozenset()

    def __or__(self, other: "Edits") -> "Edits":
        return Edits(self.name | other.name, self.never_name | other.never_name, self.views | other.views)


class Block(Struct, frozen=True, array_like=True):
    """The size and checksum of one part of a gallery file."""

    size: Annotated[int, Meta(ge=0, le=MAX_BLOCK_BYTES)]
    sha256: bytes

    @classmethod
    def of(cls, data: bytes) -> "Block":
        return cls(len(data), hashlib.sha256(data).digest())


class Entry(Struct, frozen=True):
    """One person in the manifest."""

    id: Token
    name: Name
    never_name: bool
    edits: Edits
    view_count: Annotated[int, Meta(ge=1, le=MAX_VIEWS_EACH)]
    codes: Block
    views: Block


class Section(Struct, frozen=True):
    """Named data that belongs to no one person, such as the adapted weighting."""

    name: Name
    edits: frozenset[Token]
    data: Block


class Manifest(Struct, frozen=True):
    """The table of contents of a gallery file."""

    models: Label = ""
    code_shape: tuple[Annotated[int, Meta(ge=1)], Annotated[int, Meta(ge=1)]] = (1, 1)
    people: Annotated[tuple[Entry, ...], Meta(max_length=MAX_PEOPLE)] = ()
    removed: frozenset[Token] = frozenset()  # the `tombstones` of everyone removed, and the stamp of every restore
    sections: Annotated[tuple[Section, ...], Meta(max_length=16)] = ()
    adapted_to: Label = ""

    @property
    def revision(self) -> str:
        """A hash of all but the codes, so that renewing them for other models leaves it as it was."""
        people = {entry.id: (entry.name, entry.never_name, entry.edits, entry.views) for entry in self.people}
        content = people, self.removed, {section.name: section for section in self.sections}, self.adapted_to
        return hashlib.sha256(msgspec.msgpack.encode(content, order="deterministic")).hexdigest()[:16]

    def set_aside(self, models: str) -> str | None:
        """What to tell the user if the gallery has an adaptation that these models cannot use."""
        if not self.adapted_to or self.adapted_to == models:
            return None
        return 'The adapted weighting was made for other models and is set aside. Run "depthid train --data" again.'


def tombstone(person_id: str) -> str:
    """All that stays of a removed person: enough to know their id in an old copy, not enough to recover it."""
    return hashlib.sha256(person_id.encode()).hexdigest()[:16]


def named_tombstone(person_id: str) -> str:
    """Kept beside the tombstone of someone who was removed by name, and so not by accident."""
    return tombstone(f"named {person_id}")


def tombstones(person_ids: Iterable[str]) -> frozenset[str]:
    return frozenset(mark(person_id) for person_id in person_ids for mark in (tombstone, named_tombstone))


def is_removed(person_id: str, edits: Edits, own: frozenset[str], other: frozenset[str]) -> bool:
    """Whether another copy's removals apply to a person. `own` and `other` are the two copies' `removed`.

    A restore puts one new stamp into both the person's edits and `removed`. A removal counts only if its copy has all
    such stamps, and so was made after them. Earlier releases carry the stamps along unchanged.
    """
    return tombstone(person_id) in other and edits.views & own <= other


def name_key(name: str) -> str:
    """What a name is looked up by. It takes any stored name, also one that `check_name` would now refuse."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def check_name(text: str) -> str:
    """A new name as it is stored. macOS spells accents in file names differently from a keyboard, hence the NFC."""
    name = unicodedata.normalize("NFC", re.sub(f"[{_INVISIBLE}]", "", text)).strip()
    visible = any(unicodedata.category(character) not in ("Cf", "Mn", "Me", "Zs") for character in name)
    if not visible or len(name) > MAX_NAME_LENGTH or re.search(f"[{_UNSAFE}]", name):
        raise DepthidError(f"{text[:80]!r} cannot be a name. Use 1 to {MAX_NAME_LENGTH} printable characters.")
    return name
