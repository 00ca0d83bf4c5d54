"""Was the face found, and in the right place?"""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from depthid.errors import DepthidError
from depthid_tools.datasets.landmark_table import pixels, read_landmark_table
from depthid_tools.harness.subjects import Still
from depthid_tools.reporting.metrics import Rate

LANDMARKS_FILE = "landmarks.csv"
NEAR_M = 0.015
Noses = Mapping[Path, tuple[float, float]]  # column and row, by the frame's file


def read_noses(folder: Path) -> Noses:
    """Empty if the folder has no landmarks. Rows about people who are not in the folder are passed over."""
    path = folder / LANDMARKS_FILE
    people = {_folded(person.name) for person in folder.iterdir() if person.is_dir()}
    noses = {}
    for where, (file, x, y) in read_landmark_table(path, ("file", "nose_x", "nose_y")) if path.exists() else ():
        within = Path(file.replace("\\", "/"))
        # A person's name anywhere in the path, or in another case, shows a mistyped path and not someone absent.
        if within.parent.parts and people.isdisjoint(map(_folded, within.parent.parts)):
            continue
        frame = folder / within
        if not frame.is_file():
            raise DepthidError(f"{where}: {frame} does not exist. Give each frame's path within the folder.")
        noses[frame] = pixels(x, "nose_x", where), pixels(y, "nose_y", where)
    return noses


def is_found(still: Still, noses: Noses) -> bool:
    """Where the nose is marked, the reported one must lie within 15 mm of it, sideways."""
    if still.pose is None or (mark := noses.get(Path(still.name))) is None:
        return still.pose is not None
    (x, y, z), camera = still.pose.nose, still.camera
    return math.hypot(x - z * (mark[0] - camera.cx) / camera.fx, y - z * (mark[1] - camera.cy) / camera.fy) <= NEAR_M


def found_rate(stills: Sequence[Still], noses: Noses) -> Rate:
    return Rate.over_people([is_found(still, noses) for still in stills], [still.clip.person for still in stills])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
