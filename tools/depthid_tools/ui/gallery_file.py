"""What the page knows of a gallery on the laptop. The file is read again only once it has changed."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.format import DamagedError, read_manifest
from depthid.identity.gallery.manifest import Manifest
from depthid_tools.ui.wording import for_page


@dataclass(frozen=True, slots=True)
class Contents:
    """A gallery file's manifest, which is empty if there is no file or it cannot be read."""

    manifest: Manifest = field(default_factory=Manifest)
    revision: str | None = None
    problem: str | None = None
    damaged: bool = False


def contents(path: Path) -> Contents:
    try:
        status = path.stat()
    except FileNotFoundError:
        return Contents()
    return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=16)
def _read(path: Path, _file_identity: tuple[int, ...]) -> Contents:
    try:
        manifest = read_manifest(path)
    except DamagedError as error:
        return Contents(problem=f"{for_page(error)} Pull rebuilds it from the boards.", damaged=True)
    except (DepthidError, OSError) as error:
        return Contents(problem=for_page(error))
    return Contents(manifest, manifest.revision)
