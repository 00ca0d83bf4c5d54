"""Brings people back into a gallery file, from its undo copy or from a backup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from depthid.atomic_file import locked, real_path
from depthid.errors import DepthidError
from depthid.identity.gallery.diff import differences
from depthid.identity.gallery.format import DamagedError, read_manifest
from depthid.identity.gallery.manifest import ADAPTATION, Manifest
from depthid.identity.gallery.merge import merge
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.removals import surviving_manifest
from depthid.identity.gallery.store import common_models, read_gallery, replace_gallery
from depthid.identity.gallery.undo import LostEntries, delete_undo_copy, undo_path
from depthid.identity.people import Person


@dataclass(frozen=True, slots=True)
class Restored:
    """What an undo or a restore did."""

    manifest: Manifest
    changes: list[str]
    notes: list[str]  # a sentence for each thing that was left as it is


def undo(path: Path) -> Restored:
    """Later changes stay."""
    with locked(path):
        if not undo_path(path).exists():
            raise DepthidError(
                f'There is nothing to undo in {path}. "depthid gallery restore BACKUP" brings back a copy\'s people.'
            )
        models = common_models(path, read_manifest(undo_path(path)))
        before, copy = read_gallery(path, models), read_gallery(undo_path(path), models)
        change, notes = LostEntries.of(copy), []
        present = {person.member.id: person for person in before.people}
        stamps_then = change.added | change.reduced
        touched = [key for key in stamps_then if key in present]
        unchanged = {key for key in touched if before.view_stamps(key) == stamps_then[key]}
        notes += [
            f'"{present[key].member.name}" has changed since, and stays.' for key in touched if key not in unchanged
        ]
        earlier = {person.member.id: person.views for person in copy.people}
        gallery = before.without(*(present[key] for key in unchanged & change.added.keys()))
        gallery = gallery.with_people(Person(present[key].member, earlier[key]) for key in unchanged & earlier.keys())
        dropped = [person for person in copy.people if person.member.id not in change.reduced]
        gallery = _bring_back(gallery, copy, dropped, notes)
        replace_gallery(path, before, gallery, named=present)
        if not notes:  # otherwise the copy holds views that are nowhere else
            delete_undo_copy(path)
    return Restored(gallery.manifest, differences(before.manifest, gallery.manifest), notes)


def restore(path: Path, backup: Path, names: Sequence[str] = ()) -> Restored:
    """Adds the backup's people, or those of them who are named. Whoever is in the gallery stays as they are."""
    backup_manifest, notes = read_manifest(backup), []
    with locked(path):
        whole = _is_whole(path)
        models = common_models(path, backup_manifest) if whole else None
        copy = read_gallery(backup, models)
        people = [copy.named(name) for name in names] or copy.people
        if whole:
            before = read_gallery(path, models)
        else:
            before = Gallery(copy.models, removed=copy.removed)
            if path.exists():
                before = replace(before, removed=before.removed | surviving_manifest(path).removed)
                notes.append(_move_aside(path))
        gallery = _with_missing_sections(_bring_back(before, copy, people, notes), copy)
        replace_gallery(path, before, gallery)
    return Restored(gallery.manifest, differences(before.manifest, gallery.manifest), notes)


def rebuild(path: Path, copy: Gallery) -> Restored:
    """Puts a board's copy in the place of a damaged gallery. Unlike a restore, it undoes no removal."""
    with locked(path):
        if not path.exists() or _is_whole(path):
            raise DepthidError(f"{path} is no longer damaged. Try again.")
        before = Gallery(copy.models, removed=surviving_manifest(path).removed)
        gallery, note = merge(before, copy).gallery, _move_aside(path)
        replace_gallery(path, before, gallery)
    return Restored(gallery.manifest, differences(before.manifest, gallery.manifest), [note])


def _bring_back(gallery: Gallery, copy: Gallery, people: Sequence[Person], notes: list[str]) -> Gallery:
    """Those who are present are stamped too, since a board may have recorded a removal that this gallery has not."""
    ids = {person.member.id for person in gallery.people}
    taken = {person.member.name.casefold() for person in gallery.people}
    wanted = []
    for person in people:
        if person.member.id not in ids and person.member.name.casefold() in taken:
            # One face in two entries is never named.
            notes.append(
                f'Another "{person.member.name}" is enrolled, and stays. Rename them to get this one back too.'
            )
        else:
            wanted.append(person)
    return gallery.with_restored(wanted, copy)


def _with_missing_sections(gallery: Gallery, copy: Gallery) -> Gallery:
    if ADAPTATION in gallery.sections or ADAPTATION not in copy.sections:
        return gallery
    return replace(
        gallery,
        sections={**gallery.sections, ADAPTATION: copy.sections[ADAPTATION]},
        section_edits={**gallery.section_edits, ADAPTATION: copy.section_edits[ADAPTATION]},
        adapted_to=copy.adapted_to,
    )


def _is_whole(path: Path) -> bool:
    try:
        return path.exists() and bool(read_manifest(path))
    except DamagedError:
        return False


def _move_aside(path: Path) -> str:
    """Returns what to tell the user."""
    path = real_path(path)
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    return f"The damaged file is kept as {kept}. Delete it once nobody is missing."
