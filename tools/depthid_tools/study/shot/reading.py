"""From a folder of depth frames or stored crops to the corpus."""

from functools import cache
from pathlib import Path

import numpy as np

from depthid.kernels.arrays import F32x2
from depthid.sensors.formats.cloud import read_points
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.grid import cell_centres
from depthid_tools.harness.variant import models_of
from depthid_tools.reporting.report import Report
from depthid_tools.study.recordings import ShippedRecogniser, read_recordings
from depthid_tools.study.shot.corpus import Corpus, Labels
from depthid_tools.study.shot.preparation import StudyCloud, from_crop, from_scene

WIDEST_CROP_M = 0.4  # a PCD that spans more is a scene, in which the face must be found


def read_corpus(report: Report, folder: Path, camera: str | None, rotation: int) -> Corpus:
    """As in the thesis, frames with no face, and those that ICP rejects, are left out. The report counts them."""
    seen = read_recordings(folder, camera, rotation, _prepare)
    kept = [one for one in seen if one.prepared]
    people, person = np.unique([one.person for one in kept], return_inverse=True)
    sets, in_set = np.unique([one.set for one in kept], return_inverse=True)
    turn = np.array([one.face.pose.turn if one.face else 0.0 for one in kept])
    faceless = sum(not one.face and not one.prepared for one in seen)
    rejected = len(seen) - len(kept) - faceless
    report.results["frames"] = {"all": len(seen), "used": len(kept), "no_face": faceless, "rejected": rejected}
    report.text += (
        f"{len(kept):,} of {len(seen):,} frames, of {len(people)} people in {len(sets)} sets. Left out for every "
        f"method alike: {faceless} with no face and {rejected} that ICP rejected. The thesis's figures are on its own "
        "recordings, so they show whether a finding repeats, not which program is better."
    )
    labels = Labels(people.tolist(), sets.tolist(), person, in_set, turn)
    clouds = [one.prepared for one in kept if one.prepared]
    return Corpus(labels, clouds, ShippedRecogniser([one.face for one in kept], person).answers)


def _prepare(frame: Frame, face: Face | None) -> StudyCloud | None:
    if frame.name.lower().endswith(".pcd"):
        stored = read_points(frame.name)
        if len(stored) and np.ptp(stored, axis=0).max() < WIDEST_CROP_M:
            return from_crop(stored, _template())
    if face is None:
        return None
    depth, camera = frame.depth(), frame.camera
    rows, columns = np.nonzero(depth)
    rays = np.column_stack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(len(rows))])
    return from_scene((rays * depth[rows, columns, None]).astype(np.float32), face.pose, _template())


@cache
def _template() -> F32x2:
    """The daemon's mean face."""
    shape, (y, x) = models_of().vision.shape, cell_centres(coarse=True)
    return np.stack([x, y, shape.mean], axis=-1)[shape.trust > 0]
