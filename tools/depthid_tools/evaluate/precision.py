"""What rounding the codes to int8 costs. The pipeline takes no other type, so the vote is counted here, both ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.identity.index import NO_VOTE, UNSEEN
from depthid.identity.people import MAX_VIEWS
from depthid.identity.weigh import equal_votes
from depthid.kernels.arrays import F32x2
from depthid.vision.describe import describe
from depthid.vision.face_detector import FaceDetector
from depthid.vision.height_map import height_map_of
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import nearest_face
from depthid_tools.harness.variant import Variant, models_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Report, Table


@dataclass(frozen=True)
class _Coded:
    person: str
    condition: str
    probe: Probe
    floats: F32x2

    def codes(self, precision: str) -> F32x2:
        """NaN in regions that were not seen."""
        values = self.floats if precision == "float32" else self.probe.codes.astype(np.float32)
        return np.where(self.probe.codes[:, :1] == UNSEEN, np.nan, values)


def add_precision(
    report: Report, clips: Sequence[LabelledClip], enrol: Sequence[str], variant: Variant, rotation: int
) -> None:
    """Everyone is enrolled from each of `enrol` in turn."""
    faces = list(chain(*run_parallel("Codes", _coded, [(clip, variant, rotation) for clip in clips])))
    errors = {}
    for precision in ("int8", "float32"):
        trials = [trial for condition in enrol for trial in _errors(faces, condition, precision)]
        errors[precision] = Rate.over_people([wrong for wrong, _ in trials], [person for _, person in trials])
    report.results["precision"] = errors
    text = "Single frames in which a face was found, with every region weighing the same."
    table = Table("Rounding to int8", ["Codes", "Wrong person closest"], [*errors.items()])
    report.add(table.title, text, table)


def _coded(clip: LabelledClip, variant: Variant, rotation: int) -> list[_Coded]:
    models = models_of(variant)
    detector, encoder, coded = FaceDetector(models.vision), Encoder(models), []
    for frame in clip.source.frames():
        if face := nearest_face(frame.turned(rotation), detector):
            descriptors, _ = describe(models.sharpener(height_map_of(face.surface, face.fitted), face.pixel_m))
            floats = models.projection.unrounded(descriptors)
            coded.append(_Coded(clip.person, clip.condition, encoder.encode(face), floats))
    return coded


def _errors(faces: Sequence[_Coded], condition: str, precision: str) -> list[tuple[bool, str]]:
    galleries: dict[str, list[F32x2]] = {}
    for face in faces:
        if face.condition == condition:
            galleries.setdefault(face.person, []).append(face.codes(precision))
    people = list(galleries)
    views = [np.array(own[:: -(-len(own) // MAX_VIEWS)]) for own in galleries.values()]
    trials, totals = [], np.empty(len(people), np.float32)
    for face in faces:
        if face.condition != condition and face.person in galleries:
            query = face.codes(precision)
            distances = [np.fmin.reduce(np.square(own - query).sum(-1), initial=NO_VOTE) for own in views]
            equal_votes(np.array(distances, np.float32), face.probe.codes, face.probe.cohort, totals)
            trials.append((people[int(totals.argmax())] != face.person, face.person))
    return trials
