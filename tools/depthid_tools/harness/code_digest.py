"""Keys a cache of simulated results on the code that made them, so that a stale one is never read."""

import hashlib
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

EDGE, TOOLS = Path(str(files("depthid"))), Path(str(files("depthid_tools")))
_RENDERING = (TOOLS / "datasets/simulator", TOOLS / "jit.py", EDGE / "sensors/frame.py", EDGE / "kernels")


def code_digest(*paths: Path, without: Collection[str] = ()) -> str:
    """Of the simulator and of `paths`, which are files or folders of Python code. `without` names files to skip."""
    found = (file for path in (*_RENDERING, *paths) for file in (path.rglob("*.py") if path.is_dir() else [path]))
    return hashlib.sha256(b"".join(f.read_bytes() for f in sorted(found) if f.name not in without)).hexdigest()[:16]
