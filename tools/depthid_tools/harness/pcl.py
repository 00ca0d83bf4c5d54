"""The Point Cloud Library as a peer, from a folder with `pcl_peer.cpp`, `build-pcl-peer` and two clouds."""

import hashlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from depthid.errors import DepthidError

STAGES = ("cluster", "icp", "normals", "keypoints", "shot")  # the ones that the daemon has too
FILES = ("pcl_peer.cpp", "build-pcl-peer", "face.pcd", "template.pcd")


@dataclass(frozen=True)
class Pcl:
    """The compiled Point Cloud Library program, and the folder with its clouds."""

    folder: Path
    program: Path

    @classmethod
    def build(cls, folder: Path) -> "Pcl":
        """Compiling takes a minute or two, so the program is kept in the user's cache."""
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise DepthidError(f"{folder} lacks {missing[0]}. A folder of peers holds {', '.join(FILES)}.")
        digest = hashlib.sha256(b"".join((folder / name).read_bytes() for name in FILES[:2])).hexdigest()
        program = Path.home() / ".cache" / "depthid" / f"pcl_peer-{digest[:16]}"
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
                _call(["bash", folder / "build-pcl-peer", scratch], {})
                Path(scratch, "pcl_peer").replace(program)
        return cls(folder, program)

    def run(self, face: Path, out: Path, **settings: float) -> dict[str, float]:
        """Each stage's median milliseconds; its values are left in `out`. `settings` are the program's environment."""
        printed = _call([self.program, face, out, self.folder / "template.pcd"], settings)
        timings: dict[str, float] = json.loads(printed)
        return timings

    def face_ms(self, repeats: int = 5) -> float:
        """The yardstick: `STAGES` on the folder's face, less the share of the time that other programs took."""
        before = os.times()
        with tempfile.TemporaryDirectory() as scratch:
            timings = self.run(self.folder / "face.pcd", Path(scratch), REPEATS=repeats)
        _, _, user, system, elapsed = (now - then for now, then in zip(os.times(), before, strict=True))
        return sum(timings[f"{stage}_ms"] for stage in STAGES) * min(1.0, (user + system) / elapsed)


def _call(command: list[str | Path], settings: dict[str, float]) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | {name: str(value) for name, value in settings.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        cause = next(iter(done.stderr.splitlines()), f"status {done.returncode}")
        raise DepthidError(f"The PCL peer failed: {cause}. It needs g++ and Debian's libpcl-dev.")
    return done.stdout
