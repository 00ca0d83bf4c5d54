"""The bytes of a gallery, read and written one block at a time.

A header holds the format's number and the size and SHA-256 of the manifest. That, in MessagePack, holds the same for
each block that follows: every person's codes and views, then the sections.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
from msgspec import Meta, Struct

from depthid.atomic_file import real_path
from depthid.errors import DepthidError
from depthid.identity.gallery.manifest import (
    MAX_BLOCK_BYTES,
    MAX_VIEWS_EACH,
    MAX_VIEWS_IN_ALL,
    Block,
    Entry,
    Label,
    Manifest,
)

MAGIC = b"depthid gallery\n"
FORMAT = 1
HEADER = struct.Struct("<16sII32s")
MAX_GALLERY_BYTES = 256 << 20  # about 3,000 people

Degrees = Annotated[float, Meta(ge=-360, le=360)]
Metres = Annotated[float, Meta(ge=0, le=100)]
Day = Annotated[int, Meta(ge=0, le=date.max.toordinal())]  # 0 if unknown


class DamagedError(DepthidError):
    """The file is not a whole gallery."""


class StoredView(Struct, frozen=True, array_like=True):
    """A `View` without its codes."""

    surface: bytes
    yaw: Degrees
    pitch: Degrees
    roll: Degrees
    distance_m: Metres
    pixel_m: Metres
    sensor: Label
    day: Day = 0  # of its enrolment; 0.1.0 reads past it, and drops it when it rewrites the file


_Views = Annotated[list[StoredView], Meta(max_length=MAX_VIEWS_EACH)]


class GalleryReader:
    """Reads and checks a gallery in one pass: `people` and then `sections`, or `views_of`, or `verify`."""

    def __init__(self, file: BinaryIO, name: str, *, check_size: bool = True) -> None:
        self._file, self._name = file, name
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        header = file.read(HEADER.size)
        if not header.startswith(MAGIC):
            raise DamagedError(f"{name} is {'not a depthid gallery' if header else 'empty'}. Check the file's name.")
        if len(header) < HEADER.size:
            raise self.damaged("it is cut short")
        _, version, manifest_size, manifest_sha256 = HEADER.unpack(header)
        if version > FORMAT:
            raise DepthidError(f"{name} has gallery format {version}; this release reads {FORMAT}. Upgrade depthid.")
        if version < 1 or manifest_size > MAX_BLOCK_BYTES:
            raise self.damaged("its header is wrong")
        if size > MAX_GALLERY_BYTES:
            raise DepthidError(f"{name} is larger than the {MAX_GALLERY_BYTES >> 20} MB that a gallery may be.")
        self.manifest: Manifest = self._decode(self._read(Block(manifest_size, manifest_sha256)), Manifest)
        if flaw := _flaw(self.manifest):
            raise self.damaged(flaw)
        expected = HEADER.size + manifest_size + sum(block.size for block in _blocks(self.manifest))
        if check_size and size != expected:
            raise self.damaged("it is cut short" if size < expected else "there are bytes after its end")

    def people(self) -> Iterator[tuple[Entry, bytes, list[StoredView]]]:
        for entry in self.manifest.people:
            yield entry, self._read(entry.codes), self._views(entry)

    def views_of(self, person_id: str) -> list[StoredView]:
        for entry in self.manifest.people:
            self._file.seek(entry.codes.size, os.SEEK_CUR)
            if entry.id == person_id:
                return self._views(entry)
            self._file.seek(entry.views.size, os.SEEK_CUR)
        raise DepthidError(f"That person is no longer in {self._name}.")

    def sections(self) -> dict[str, bytes]:
        return {section.name: self._read(section.data) for section in self.manifest.sections}

    def verify(self) -> Manifest:
        for block in _blocks(self.manifest):
            self._read(block)
        return self.manifest

    def damaged(self, cause: str) -> DamagedError:
        return DamagedError(
            f'{self._name} is damaged: {cause}. Use "depthid gallery restore BACKUP", or push an undamaged copy.'
        )

    def _views(self, entry: Entry) -> list[StoredView]:
        views: list[StoredView] = self._decode(self._read(entry.views), _Views)
        if len(views) != entry.view_count:
            raise self.damaged("a person's views do not match their count")
        return views

    def _read(self, block: Block) -> bytes:
        data = self._file.read(block.size)
        if Block.of(data) != block:
            raise self.damaged("it is cut short" if len(data) < block.size else "a checksum is wrong")
        return data

    def _decode(self, data: bytes, kind: Any) -> Any:
        try:
            return msgspec.msgpack.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self.damaged(f"it breaks the format ({str(error)[:100]!r})") from error


def no_gallery(path: Path) -> DepthidError:
    real_path(path)  # a loop of links looks like a missing file, but is mended otherwise
    return DepthidError(f'There is no gallery at {path}. "depthid enroll", "gallery import" or "pull" makes one.')


@contextmanager
def open_gallery(path: Path) -> Iterator[GalleryReader]:
    if not path.is_file():
        raise no_gallery(path)
    with path.open("rb") as file:
        yield GalleryReader(file, str(path))


def read_manifest(path: Path) -> Manifest:
    """The table of contents, once every checksum in the file has held."""
    with open_gallery(path) as reader:
        return reader.verify()


def read_manifest_alone(file: BinaryIO, name: str) -> Manifest:
    """The table of contents, whatever follows it."""
    return GalleryReader(file, name, check_size=False).manifest


def write(file: BinaryIO, manifest: Manifest, blocks: Iterable[bytes]) -> None:
    encoded = msgspec.msgpack.encode(manifest, order="deterministic")
    file.write(HEADER.pack(MAGIC, FORMAT, len(encoded), Block.of(encoded).sha256) + encoded)
    file.writelines(blocks)
    GalleryReader(file, "The changed gallery")  # nothing is stored that would not open again


def _blocks(manifest: Manifest) -> Iterator[Block]:
    for entry in manifest.people:
        yield from (entry.codes, entry.views)
    yield from (section.data for section in manifest.sections)


def _flaw(manifest: Manifest) -> str | None:
    people = manifest.people
    regions, length = manifest.code_shape
    if len({entry.id for entry in people}) < len(people) or len({entry.name for entry in people}) < len(people):
        return "it holds someone twice"
    if any(entry.codes.size != entry.view_count * regions * length for entry in people):
        return "a person's codes do not match their views"
    if sum(entry.view_count for entry in people) > MAX_VIEWS_IN_ALL:
        return f"it holds over {MAX_VIEWS_IN_ALL:,} views"
    return None
