"""Opening and changing a gallery file. Codes that other models made are renewed from the surfaces on the way in."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import astuple

from depthid.atomic_file import AtomicFile, locked
from depthid.errors import DepthidError
from depthid.identity.gallery.format import DamagedError, GalleryReader, no_gallery, open_gallery, read_manifest, write
from depthid.identity.gallery.guard import check_loss
from depthid.identity.gallery.manifest import ADAPTATION, Manifest, name_key, named_tombstone
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.removals import record_removals
from depthid.identity.gallery.undo import delete_undo_copy, undo_copy, undo_path
from depthid.identity.people import CODE_LENGTH, REGIONS, Member, Person, Roster, View

if TYPE_CHECKING:
    from depthid.identity.models import Models

log = logging.getLogger(__name__)


def read_gallery(path: Path, models: Models | None) -> Gallery:
    """Without `models` the codes stay as they are, which is enough to rename or remove someone."""
    with open_gallery(Path(path)) as reader:
        return gallery_from(reader, models)


def read_roster(path: Path, models: Models) -> Roster:
    return read_manifest_and_roster(path, models)[1]


def read_manifest_and_roster(path: Path, models: Models) -> tuple[Manifest, Roster]:
    """Holds one person's surfaces at a time."""
    from depthid.identity.migration.kinect_views import matching_codes  # renaming or removing someone needs no kernels

    with open_gallery(Path(path)) as reader:
        manifest = reader.manifest
        starts = np.cumsum([0, *(entry.view_count for entry in manifest.people)], dtype=np.int32)
        codes = np.empty((starts[-1], REGIONS, CODE_LENGTH), np.int8)
        members, thin, keys = [], set(), np.empty((starts[-1], 2), np.int32)
        for place, person in enumerate(_people(reader, models)):
            members.append(person.member)
            codes[starts[place] : starts[place + 1]] = matching_codes(models, person.views)
            keys[starts[place] : starts[place + 1]] = [view.key for view in person.views]
            if person.thin:
                thin.add(person.member.id)
        adaptation = reader.sections().get(ADAPTATION)
    adaptation = adaptation if manifest.adapted_to == models.fingerprint else None
    return manifest, Roster(tuple(members), codes, starts, adaptation, frozenset(thin), keys)


def common_models(path: Path, other: Manifest) -> Models | None:
    """The models to read two galleries with before they are joined, since one gallery holds codes from one set."""
    if not path.exists() or read_manifest(path).models == other.models:
        return None
    from depthid.identity.models import Models

    return Models.load()


def edit_gallery(
    path: Path, models: Models | None, change: Callable[[Gallery], Gallery], *,
    force: bool = False, named: Collection[str] = (),
) -> Gallery:  # fmt: skip
    """The lock is held from reading to renaming, so `change` always sees the revision that it replaces.

    `named` has the names that the user gave. What anyone else loses goes into the undo copy.
    """
    path = Path(path)
    if not models and not path.exists():
        raise no_gallery(path)
    with locked(path):
        before = Gallery(models.fingerprint) if models and not path.exists() else read_gallery(path, models)
        gallery = change(before)
        replace_gallery(path, before, gallery, force=force, named=_ids_named(before, named))
    return gallery


def remove_people(path: Path, names: Collection[str] = (), ids: Collection[str] = ()) -> list[Member]:
    """Deletes people for good, from the undo copy too, even if they are only there."""
    if not path.exists():
        raise no_gallery(path)
    with locked(path), _writing(path):
        before = read_gallery(path, None)
        try:
            copy = read_gallery(undo_path(path), None) if undo_path(path).exists() else Gallery("")
        except DamagedError:
            copy = Gallery("")
        everyone = replace(before, people=before.people + copy.people)
        names = [everyone.named(name).member.name for name in names]
        names += [person.member.name for person in before.people if person.member.id in ids]
        leaving_ids = _ids_named(everyone, names)
        # The copy may hold an earlier name, which someone else in the gallery now has.
        leaving_ids -= {person.member.id for person in before.people} - _ids_named(before, names)
        leaving = {person.member.id: person for person in everyone.people[::-1] if person.member.id in leaving_ids}
        if not leaving:
            raise DepthidError("That person is no longer in the gallery.")
        if (rest := copy.without(*leaving.values())).people:
            write_gallery(undo_path(path), rest)
        else:
            delete_undo_copy(path)
        gallery = before.without(*leaving.values())
        gallery = replace(gallery, removed=gallery.removed.union(map(named_tombstone, leaving)))
        replace_gallery(path, before, gallery, named=leaving)
    return [person.member for person in leaving.values()]


def replace_gallery(
    path: Path, before: Gallery, after: Gallery, *,
    force: bool = False, named: Collection[str] = (), keep_added: bool = False,
) -> None:  # fmt: skip
    """The guarded way to change a gallery file, for a caller that holds the lock.

    `named` has the ids of those whom the user named. With `keep_added`, an undo leaves the people that `after` adds.
    """
    if not force:
        check_loss(before.manifest, after.manifest, named)
    with _writing(path), AtomicFile(path) as new:
        write(new.file, after.manifest, after.blocks())
        if copy := undo_copy(before, after, named, keep_added=keep_added):
            write_gallery(undo_path(path), copy)
        record_removals(path, after.manifest)
        new.commit()


def write_gallery(path: Path, gallery: Gallery) -> None:
    """Makes a file of a gallery, with no guard. To change one that people rely on, see `edit_gallery`."""
    with _writing(path), AtomicFile(path) as new:
        write(new.file, gallery.manifest, gallery.blocks())
        new.commit()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DepthidError(f"Cannot write {path}: {error.strerror}. Check its folder and the disk.") from error


def _ids_named(gallery: Gallery, names: Collection[str]) -> set[str]:
    wanted = set(map(name_key, names))
    return {person.member.id for person in gallery.people if name_key(person.member.name) in wanted}


def gallery_from(reader: GalleryReader, models: Models | None) -> Gallery:
    manifest = reader.manifest
    return Gallery(
        models=models.fingerprint if models else manifest.models,
        people=tuple(_people(reader, models)),
        sections=reader.sections(),
        adapted_to=manifest.adapted_to,
        removed=manifest.removed,
        person_edits={entry.id: entry.edits for entry in manifest.people},
        section_edits={section.name: section.edits for section in manifest.sections},
    )


def _people(reader: GalleryReader, models: Models | None) -> Iterator[Person]:
    manifest = reader.manifest
    renew = _renewal(reader, models) if models else None
    for entry, data, stored in reader.people():
        codes = np.frombuffer(data, np.int8).reshape(-1, *manifest.code_shape)
        views = (View(view_codes, *astuple(view)) for view_codes, view in zip(codes, stored, strict=True))
        yield Person(Member(entry.id, entry.name, entry.never_name), tuple(map(renew, views) if renew else views))


def _renewal(reader: GalleryReader, models: Models) -> Callable[[View], View] | None:
    if notice := reader.manifest.set_aside(models.fingerprint):
        log.warning(notice)
    if (reader.manifest.models, reader.manifest.code_shape) == (models.fingerprint, (REGIONS, CODE_LENGTH)):
        return None
    from depthid.identity.encode import Encoder

    encoder = Encoder(models)

    def renew(view: View) -> View:
        time.sleep(0)  # kernels hold the interpreter's lock, and the frame loop may be waiting for it
        try:
            return encoder.renew(view)
        except DepthidError as error:
            raise reader.damaged("a face's surface cannot be read") from error

    return renew
