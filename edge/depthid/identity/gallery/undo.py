"""The undo copy: a gallery of the people whom the last change dropped, or took views from, without naming them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import msgspec

from depthid.atomic_file import AtomicFile, real_path
from depthid.errors import DepthidError
from depthid.identity.gallery.model import Gallery

_SECTION = "undo 1"  # the number is the version of `LostEntries`


class LostEntries(msgspec.Struct, frozen=True):
    """By id, the stamps that a change left on people's views. Other stamps later mean that they were changed since."""

    added: dict[str, frozenset[str]]
    reduced: dict[str, frozenset[str]]

    @classmethod
    def of(cls, copy: Gallery) -> "LostEntries":
        try:
            return msgspec.msgpack.decode(copy.sections[_SECTION], type=cls)
        except (KeyError, ValueError, RecursionError) as error:
            raise DepthidError('This release cannot undo that change. "gallery restore" opens the copy.') from error


def undo_path(path: Path) -> Path:
    path = real_path(path)
    return path.with_name(f"{path.name}.undo")


def delete_undo_copy(path: Path) -> None:
    for file in (undo_path(path), AtomicFile.location(undo_path(path))):
        file.unlink(missing_ok=True)


def undo_copy(before: Gallery, after: Gallery, named: Collection[str], *, keep_added: bool) -> Gallery | None:
    """None if the change lost nothing of anyone but those whose ids are in `named`."""
    surfaces = {person.member.id: {view.surface for view in person.views} for person in after.people}
    affected = tuple(
        person
        for person in before.people
        if person.member.id not in named
        and not surfaces.get(person.member.id, set()).issuperset(view.surface for view in person.views)
    )
    if not affected:
        return None
    added = set() if keep_added else surfaces.keys() - {person.member.id for person in before.people}
    reduced = surfaces.keys() & {person.member.id for person in affected}
    change = LostEntries(*({key: after.view_stamps(key) for key in ids} for ids in (added, reduced)))
    return replace(before, people=affected, sections={_SECTION: msgspec.msgpack.encode(change)}, adapted_to="")
