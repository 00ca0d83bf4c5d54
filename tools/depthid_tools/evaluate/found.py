"""Was the face found, and in the right place?"""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from depthid.errors import DepthidError
from depthid_tools.evaluate.metrics import Rate
from depthid_tools.evaluate.subjects import Still

LANDMARKS_FILE = "landmarks.csv"
NEAR_M = 0.015
Noses = Mapping[Path, tuple[float, float]]  # column and row, by the frame's file


def read_noses(folder: Path) -> Noses:
    """Empty if the folder has no landmarks."""
    path = folder / LANDMARKS_FILE
    if not path.exists():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True, restval="")
        try:
            noses = {
                folder / row["file"].strip().replace("\\", "/"): (float(row["nose_x"]), float(row["nose_y"]))
                for row in rows
                if any(row.values())
            }
        except (KeyError, ValueError, csv.Error) as error:
            raise DepthidError(
                f"{path}, line {rows.line_num}: it needs a header with file, nose_x and nose_y, then a frame's path "
                "and two numbers on each line, separated by commas."
            ) from error
    if missing := [frame for frame in noses if not frame.is_file()]:
        raise DepthidError(f"{path} lists {missing[0]}, which does not exist. Give paths from {folder} on.")
    return noses


def is_found(still: Still, noses: Noses) -> bool:
    """Where the nose is marked, the reported one must lie within 15 mm of it, sideways."""
    if still.pose is None or (mark := noses.get(Path(still.name))) is None:
        return still.pose is not None
    (x, y, z), camera = still.pose.nose, still.camera
    return math.hypot(x - z * (mark[0] - camera.cx) / camera.fx, y - z * (mark[1] - camera.cy) / camera.fy) <= NEAR_M


def found_rate(stills: Sequence[Still], noses: Noses) -> Rate:
    return Rate.over_people([is_found(still, noses) for still in stills], [still.take.person for still in stills])
