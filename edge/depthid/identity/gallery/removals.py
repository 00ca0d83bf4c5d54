"""A second record of who was removed, beside the gallery, so that damage to the gallery cannot bring anyone back."""

from contextlib import suppress
from pathlib import Path

from depthid.atomic_file import AtomicFile
from depthid.errors import DepthidError
from depthid.identity.gallery.format import read_manifest, read_manifest_alone, write
from depthid.identity.gallery.manifest import Manifest

_RECORD = "removed"


def record_removals(path: Path, manifest: Manifest, writer: str = "new") -> None:
    """The record is a gallery without people. A caller without the lock names itself as `writer`."""
    record = AtomicFile.location(path, _RECORD)
    if not manifest.removed:
        record.unlink(missing_ok=True)
        return
    with AtomicFile(record, writer) as new:
        write(new.file, Manifest(removed=manifest.removed), ())
        new.commit()


def surviving_manifest(path: Path) -> Manifest:
    """What is still known of a damaged gallery: its manifest, or else its removals, or else nothing."""
    with suppress(DepthidError), path.open("rb") as file:
        return read_manifest_alone(file, str(path))
    with suppress(DepthidError):
        return read_manifest(AtomicFile.location(path, _RECORD))
    return Manifest()
