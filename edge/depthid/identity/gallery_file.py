"""Opening and changing a gallery file. Codes that other models made are renewed from the surfaces on the way in."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import astuple

from depthid.errors import DepthidError
from depthid.identity.gallery import Gallery
from depthid.identity.gallery_disk import Draft, locked
from depthid.identity.gallery_format import Reader, no_gallery, open_gallery, write
from depthid.identity.gallery_index import ADAPTATION, Index
from depthid.identity.people import CODE_LENGTH, REGIONS, Member, Person, Roster, View

if TYPE_CHECKING:
    from depthid.identity.models import Models

log = logging.getLogger(__name__)


def read_gallery(path: Path, models: Models | None) -> Gallery:
    """Without `models` the codes stay as they are, which is enough to rename or remove someone."""
    with open_gallery(Path(path)) as reader:
        return gallery_from(reader, models)


def read_roster(path: Path, models: Models) -> Roster:
    return read_index_and_roster(path, models)[1]


def read_index_and_roster(path: Path, models: Models) -> tuple[Index, Roster]:
    """Holds one person's surfaces at a time."""
    with open_gallery(Path(path)) as reader:
        index = reader.index
        starts = np.cumsum([0, *(entry.view_count for entry in index.people)], dtype=np.int32)
        codes = np.empty((starts[-1], REGIONS, CODE_LENGTH), np.int8)
        members = []
        for place, person in enumerate(_people(reader, models)):
            members.append(person.member)
            codes[starts[place] : starts[place + 1]] = [view.codes for view in person.views]
        adaptation = reader.sections().get(ADAPTATION)
    return index, Roster(tuple(members), codes, starts, adaptation if index.adapted_to == models.fingerprint else None)


def edit_gallery(path: Path, models: Models | None, change: Callable[[Gallery], Gallery]) -> Gallery:
    """The lock is held from reading to renaming, so `change` always sees the revision that it replaces."""
    path = Path(path)
    if not models and not path.exists():
        raise no_gallery(path)
    with locked(path):
        gallery = change(Gallery(models.fingerprint) if models and not path.exists() else read_gallery(path, models))
        write_gallery(path, gallery)
    return gallery


def write_gallery(path: Path, gallery: Gallery) -> None:
    """For a caller that holds the lock."""
    try:
        with Draft(path) as draft:
            write(draft.file, gallery.index, gallery.blocks())
            draft.commit()
    except OSError as error:
        raise DepthidError(f"Cannot write {path}: {error.strerror}. Check its folder and the disk.") from error


def gallery_from(reader: Reader, models: Models | None) -> Gallery:
    index = reader.index
    return Gallery(
        models=models.fingerprint if models else index.models,
        people=tuple(_people(reader, models)),
        sections=reader.sections(),
        adapted_to=index.adapted_to,
        removed=index.removed,
        person_edits={entry.id: entry.edits for entry in index.people},
        section_edits={section.name: section.edits for section in index.sections},
    )


def _people(reader: Reader, models: Models | None) -> Iterator[Person]:
    index = reader.index
    renew = _renewal(reader, models) if models else None
    for entry, data, stored in reader.people():
        codes = np.frombuffer(data, np.int8).reshape(-1, *index.code_shape)
        views = (View(view_codes, *astuple(view)) for view_codes, view in zip(codes, stored, strict=True))
        yield Person(Member(entry.id, entry.name, entry.never_name), tuple(map(renew, views) if renew else views))


def _renewal(reader: Reader, models: Models) -> Callable[[View], View] | None:
    if notice := reader.index.set_aside(models.fingerprint):
        log.warning(notice)
    if (reader.index.models, reader.index.code_shape) == (models.fingerprint, (REGIONS, CODE_LENGTH)):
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
