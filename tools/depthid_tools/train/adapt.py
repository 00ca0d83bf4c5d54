"""Adapts the weighting and its threshold to a user's own labelled recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.progress import track

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder, Probe
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest, enrol_all
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.people import REGIONS, View
from depthid.identity.verdict import NAMING_ODDS, REAL_LIKENESS, stranger_score
from depthid.kernels.arrays import F32x1, F32x2
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import by_person
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Table
from depthid_tools.train.perceptron import Perceptron
from depthid_tools.train.weighting import WeightingTrials, refine_weighting

_PARTS = 3  # of each person's frames: to enrol from, to train on, and to test on
_LEAST_FRAMES, _MOST_FRAMES = 3 * _PARTS, 600  # for each person
_STEPS, _RATE = 400, 3e-4  # small, so that a few people do not undo the training on thousands
_THRESHOLD = NAMING_ODDS + stranger_score(1)  # the lowest score that is ever given a name
_MARGIN = 1.0  # kept between the best impostor in training and the threshold
_STRANGER_MARGIN = 2.5  # training lowers the impostors that it sees by more than it lowers strangers


@dataclass(frozen=True)
class Adaptation:
    """A weighting adapted to a user's recordings, and how it compares with the shipped one."""

    weighting: bytes
    report: Table
    better: bool


@dataclass(frozen=True)
class _PersonSplit:
    views: tuple[View, ...]
    train: list[Probe]
    test: list[Probe]


def adapt(models: Models, clips: Sequence[LabelledClip], rotation: int, seed: int) -> Adaptation:
    people = by_person(clips)
    if len(people) < 2:
        raise DepthidError("Adapting needs recordings of at least two people, each in a sub-folder.")
    splits = [_split_person(models, name, own, rotation) for name, own in track(people.items(), "Finding faces")]
    requests = [EnrolmentRequest(name, split.views) for name, split in zip(people, splits, strict=True)]
    entries = enrol_all(models, (), requests, force=True)  # telling look-alikes apart is what adapting is for
    code_index = CodeIndex.of([[view.codes for view in entry.person.views] for entry in entries])
    rng = np.random.default_rng(seed)
    train = WeightingTrials.of([s.train for s in splits], code_index, rng)
    test = WeightingTrials.of([s.test for s in splits], code_index, rng)
    owners = [owner for owner, split in enumerate(splits) for _ in split.test]
    shipped, adapted = (Perceptron.from_onnx(models.weighting.onnx) for _ in range(2))
    _lower(adapted, REAL_LIKENESS)  # as the decider does, so that training works where names are decided
    refine_weighting(adapted, train, rng, _STEPS, rate=_RATE)
    _lower(
        adapted,
        _safe_threshold(*(_scores(train, network)[train.shares > 0] for network in (shipped, adapted))) - _THRESHOLD,
    )

    before, after = (_measures(test, _scores(test, network), owners) for network in (shipped, adapted))
    title = f"On {len(test)} frames that were not trained on"
    report = Table(title, ["Measure", "Before", "After"], [(name, before[name], after[name]) for name in before])
    better = _loss(test, _scores(test, adapted)) < _loss(test, _scores(test, shipped))
    return Adaptation(adapted.to_onnx(), report, better)


def _split_person(models: Models, name: str, clips: Sequence[LabelledClip], rotation: int) -> _PersonSplit:
    """Whole clips go to each part where there are enough, since neighbouring frames are nearly the same."""
    runs: list[list[Face]] = []
    for clip in clips:
        detector, faces = FaceDetector(models.vision, rotation), []
        for frame in clip.source.frames():
            found = detector.find(frame)
            faces += [face for face in found if len(found) == 1 and not face.flaw]
            if len(faces) > max(_MOST_FRAMES // len(clips), _LEAST_FRAMES):
                break
        runs += [faces] if faces else []
    everything = [face for faces in runs for face in faces]
    if len(everything) < _LEAST_FRAMES:
        raise DepthidError(f'"{name}" has {len(everything)} usable frames; adapting needs {_LEAST_FRAMES} of everyone.')
    if len(runs) < _PARTS:
        runs = [everything[len(everything) * k // _PARTS : len(everything) * (k + 1) // _PARTS] for k in range(_PARTS)]
    enrol, train, test = (
        [face for faces in runs[len(runs) * k // _PARTS : len(runs) * (k + 1) // _PARTS] for face in faces]
        for k in range(_PARTS)
    )
    enrolment, encoder = ViewCollector(models), Encoder(models)
    for face in enrol:
        enrolment.add([face])
    try:
        views = enrolment.usable_views()
    except DepthidError as error:
        raise DepthidError(f'"{name}": {error}') from error
    return _PersonSplit(views, list(map(encoder.encode, train)), list(map(encoder.encode, test)))


def _safe_threshold(before: F32x1, after: F32x1) -> float:
    """From the impostors' scores: as many of their standard deviations above them as the threshold was before.

    A household is easier to tell apart than from all strangers, so its members' own scores are not used.
    """
    deviations = (_THRESHOLD - before.mean()) / before.std()
    return float(max(after.mean() + deviations * after.std() + _STRANGER_MARGIN, after.max() + _MARGIN))


def _lower(weighting: Perceptron, amount: float) -> None:
    """Every score, through the bias of the offset that each region adds."""
    weighting.parameters[-1][1] -= amount / REGIONS


def _scores(trials: WeightingTrials, network: Perceptron) -> F32x2:
    return trials.scores(network(trials.inputs()))


def _loss(trials: WeightingTrials, scores: F32x2) -> float:
    """The log loss in bits, with a true match as likely as a false one."""
    odds = scores - REAL_LIKENESS
    false = (np.logaddexp(0, odds) * trials.shares).sum(1)
    return float(np.mean(np.logaddexp(0, -odds[:, 0]) + false) / np.log(4))


def _measures(trials: WeightingTrials, scores: F32x2, owners: list[int]) -> dict[str, Cell]:
    own, other = scores[:, 0], np.where(trials.shares > 0, scores, -np.inf).max(1)
    return {
        "Closest to the right person": Rate.over_people(own > other, owners),
        "Over the threshold for their own name": Rate.over_people(own > _THRESHOLD, owners),
        "Over the threshold for another's name": Rate.over_people(other > _THRESHOLD, owners),
        "Calibration loss in bits (lower is better)": round(_loss(trials, scores), 3),
    }
