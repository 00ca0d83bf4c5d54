"""A second record of who was removed, beside the gallery, so that damage to the gallery cannot bring anyone back."""

from contextlib import suppress
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery_disk import Draft
from depthid.identity.gallery_format import read_index, read_index_alone, write
from depthid.identity.gallery_index import Index


def record_removals(path: Path, index: Index, writer: str = "new") -> None:
    """The record is a gallery without people. A caller without the lock names itself as `writer`."""
    record = _record(path)
    if not index.removed:
        record.unlink(missing_ok=True)
        return
    with Draft(record, writer) as draft:
        write(draft.file, Index(removed=index.removed), ())
        draft.commit()


def surviving_index(path: Path) -> Index:
    """What is still known of a damaged gallery: its index, or else its removals, or else nothing."""
    with suppress(DepthidError), path.open("rb") as file:
        return read_index_alone(file, str(path))
    with suppress(DepthidError):
        return read_index(_record(path))
    return Index()


def _record(path: Path) -> Path:
    return Draft.location(path, "removed")
