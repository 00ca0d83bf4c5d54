"""The descriptors and keypoints beside the Point Cloud Library's: how close, and how much quicker."""

import math
import statistics
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from depthid.kernels.arrays import F32x2
from depthid.sensors.formats.cloud import read_points
from depthid_tools.harness.pcl import Pcl
from depthid_tools.reporting.report import Cell, Report, Share, Table
from depthid_tools.study.clouds.esf import esf
from depthid_tools.study.clouds.normals import normals_and_curvature
from depthid_tools.study.clouds.pfh import pfh
from depthid_tools.study.clouds.shot import shot
from depthid_tools.study.clouds.sift import sift_keypoints

SHOT_RADIUS, PFH_RADIUS = 0.06, 0.02
TOLERANCE = 1e-3  # of any one value
MATCH_M = 0.002
WIDTHS = {"normals": 3, "keypoints": 3, "shot": 9 + 352, "sift": 3, "pfh": 125, "esf": 640}
ROUNDS, REPEATS = 5, 3  # the two sides take turns, so that a busy machine slows both


@dataclass(frozen=True)
class Agreement:
    """How closely each descriptor matches the Point Cloud Library's."""

    normals: float  # the share within `TOLERANCE`
    shot: float
    pfh: float
    sift: float  # the share of PCL's keypoints with one of ours within `MATCH_M`
    extra_sift: int  # how many more we find
    esf: float  # our L1 distance from a run of PCL, over that between two of its runs


class PclComparison:
    """Runs our descriptors and PCL's on one face; SHOT and PFH are given PCL's normals and keypoints."""

    def __init__(self, pcl: Pcl, face: Path) -> None:
        self._pcl, self._face = pcl, face
        self._theirs = theirs = self._run(1)[1]
        points, normals, keypoints = read_points(face), theirs["normals"], theirs["keypoints"]
        curvature = normals_and_curvature(points)[1]
        self._ours: dict[str, Callable[[], F32x2]] = {
            "normals": lambda: normals_and_curvature(points)[0],
            "shot": lambda: shot(points, normals, keypoints, SHOT_RADIUS)[0],
            "pfh": lambda: pfh(points, normals, keypoints, PFH_RADIUS),
            "sift": lambda: sift_keypoints(points, curvature),
            "esf": lambda: esf(points),
        }

    def agreement(self) -> Agreement:
        ours, theirs = {name: stage() for name, stage in self._ours.items()}, self._theirs
        while np.array_equal(again := self._run(1)[1]["esf"], theirs["esf"]):
            continue  # its seed is the clock's second
        normals, shot, pfh = (
            np.isclose(ours[name], theirs[name][:, -ours[name].shape[1] :], 0, TOLERANCE, True).all(axis=1).mean()
            for name in ("normals", "shot", "pfh")
        )
        sift = np.mean(KDTree(ours["sift"]).query(theirs["sift"])[0] <= MATCH_M)
        esf = np.abs(ours["esf"] - theirs["esf"]).sum() / np.abs(again - theirs["esf"]).sum()
        return Agreement(normals, shot, pfh, sift, len(ours["sift"]) - len(theirs["sift"]), float(esf))

    def milliseconds(self) -> dict[str, tuple[float, float]]:
        """Ours and theirs: the median of a few calls, in each side's quickest round."""
        best = dict.fromkeys(self._ours, (math.inf, math.inf))
        for _ in range(ROUNDS):
            theirs = self._run(REPEATS)[0]
            for name, stage in self._ours.items():
                ours = 1000 * statistics.median(timeit.repeat(stage, repeat=REPEATS, number=1))
                best[name] = min(best[name][0], ours), min(best[name][1], theirs[f"{name}_ms"])
        return best

    def _run(self, repeats: int) -> tuple[dict[str, float], dict[str, F32x2]]:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch)
            times = self._pcl.run(self._face, out, REPEATS=repeats, SHOT_RADIUS=SHOT_RADIUS, PFH_RADIUS=PFH_RADIUS)
            return times, {name: np.fromfile(out / f"{name}.f32", "<f4").reshape(-1, n) for name, n in WIDTHS.items()}


def compare(peers: Path) -> Report:
    comparison = PclComparison(Pcl.build(peers), peers / "face.pcd")
    found, times = comparison.agreement(), comparison.milliseconds()
    close: dict[str, tuple[str, str, Cell]] = {
        "normals": ("Normals", f"points within {TOLERANCE}", Share(found.normals)),
        "shot": ("SHOT", f"keypoints within {TOLERANCE}", Share(found.shot)),
        "pfh": ("PFH", f"keypoints within {TOLERANCE}", Share(found.pfh)),
        "sift": ("3D SIFT", f"PCL's keypoints matched within {1000 * MATCH_M:g} mm", Share(found.sift)),
        "esf": ("ESF", "distance from PCL, over that between two of its runs", found.esf),
    }
    report = Report("Beside the Point Cloud Library", "On face.pcd, with one thread each.")
    report.results |= {"agreement": found, "milliseconds": times}
    rows = [[*close[name], ours, theirs, theirs / ours] for name, (ours, theirs) in times.items()]
    columns = ["Stage", "Measure", "Agreement", "Ours, ms", "PCL, ms", "Times quicker"]
    report.add("Descriptors and keypoints", "", Table("Agreement and speed", columns, rows))
    return report
