"""KFLD+v on range images as one more expert beside the daemon's regions. All that it learns is simulated."""

import statistics
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import euclidean_distances

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2, F32x3
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.simulator import clips
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.datasets.simulator.sensor import KINDS, SimulatedSensor
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import nearest_face
from depthid_tools.harness.variant import models_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Report, Table
from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.kfld.karklin import Karklin
from depthid_tools.study.kfld.portraits import eye_patches, from_surface
from depthid_tools.study.kfld.subspaces import fisher, gaussian, principal_components, squared_distances
from depthid_tools.study.recordings import PreparedFrame, ShippedRecogniser, best_of

VIEWS = 6  # of each simulated person
TUNING_SHARE = 1 / 3  # of them choose the settings and the weight; the rest train the discriminant
SIGMAS, COMPONENTS = (5.0, 25.0, 100.0), (50, 100, 200, 400)
WEIGHT_FACTORS = (0.25, 0.5, 2.0, 4.0, 8.0)  # are tried on the recordings too, to show what hindsight could gain
SIMULATION = 0x57D1  # the first word of every seed, apart from those of the shipped models' training
BATCH = 20  # people to a job


@dataclass(frozen=True)
class ExpertScores:
    """The daemon's scores in a pair test, with a row for each probe and gallery."""

    daemon: F32x2
    enrolled: list[tuple[Indices, Indices]]  # the frames of each gallery, and its probes
    truth: Indices

    @classmethod
    def across(cls, faces: Sequence[Face | None], person: Indices, group: Indices) -> "ExpertScores":
        """Everyone is enrolled from each group in turn, and sought in the others."""
        pairs = [(np.flatnonzero(group == one), np.flatnonzero(group != one)) for one in np.unique(group)]
        pairs = [(own, others[np.isin(person[others], person[own])]) for own, others in pairs]
        daemon = ShippedRecogniser(faces, person)
        scores = np.concatenate([daemon.scores(*pair) for pair in pairs])
        return cls(scores, pairs, np.concatenate([person[probes] for _, probes in pairs]))

    def expert(self, embedded: Floats, person: Indices) -> F32x2:
        """Minus the distance to each person's nearest view. Rows of `embedded` with no face are NaN."""
        found, parts = np.isfinite(embedded[:, 0]), []
        for gallery, probes in self.enrolled:
            views = gallery[found[gallery]]
            nearest = np.full((self.daemon.shape[1], len(probes)), np.inf, np.float32)
            if len(views):
                distances = euclidean_distances(embedded[views], np.nan_to_num(embedded[probes]))
                np.minimum.at(nearest, person[views], np.where(found[probes], distances, np.inf))
            parts.append(-nearest.T)
        return np.concatenate(parts)

    def errors(self, scores: F32x2) -> Rate:
        return Rate.over_people(best_of(scores) != self.truth, self.truth)

    def weight(self, expert: F32x2) -> float:
        """The expert's, beside 1 for the daemon, that makes the true names most likely."""
        rows = np.isfinite(self.daemon[np.arange(len(self.truth)), self.truth])
        absent = np.isinf(self.daemon[rows])
        both = np.where(absent, 0, [self.daemon[rows], expert[rows]]).astype(np.float64)
        spreads = both.std(axis=(1, 2))

        def loss(logarithms: Floats) -> float:
            shares = log_softmax(np.where(absent, -np.inf, np.tensordot(np.exp(logarithms) / spreads, both, 1)), axis=1)
            return -float(shares[np.arange(len(shares)), self.truth[rows]].mean())

        weights = np.exp(minimize(loss, np.zeros(2), method="Nelder-Mead").x) / spreads
        return float(weights[1] / weights[0])


def add_expert(report: Report, seen: Sequence[PreparedFrame[F32x2]], head_model: Path, people: int, seed: int) -> None:
    person = np.unique([one.person for one in seen], return_inverse=True)[1]
    group = np.unique([one.set for one in seen], return_inverse=True)[1]
    if not group.any():
        raise DepthidError("--expert needs two sets of frames: one to enrol from, one to test. Use person/set/frames.")
    batches = [(head_model, range(start, min(start + BATCH, people)), seed) for start in range(0, people, BATCH)]
    simulated = [face for batch in run_parallel("Simulating", _simulate, batches) for face in batch]
    who, first_tuning = np.arange(len(simulated)) // VIEWS, VIEWS * round(people * (1 - TUNING_SHARE))
    tuning, real = slice(first_tuning, len(simulated)), slice(len(simulated), None)
    tuning_who = who[tuning] - who[first_tuning]

    faces = [*simulated, *(one.face for one in seen)]
    found = np.array([face is not None for face in faces])
    images = np.array([from_surface(face.surface) for face in faces if face])
    training = np.arange(found[:first_tuning].sum())
    eyes = [Karklin.learn(eye[training], seed) for eye in eye_patches(images)]
    squares = squared_distances(images) + squared_distances(_causes(eyes, images))

    practice = ExpertScores.across(simulated[tuning], tuning_who, np.arange(len(tuning_who)) % VIEWS)
    embeddings = {}
    for sigma in SIGMAS:
        components = principal_components(gaussian(squares, sigma), training)
        for count in COMPONENTS:
            projected = fisher(components[:, :count], training, who[found[: len(who)]])
            embeddings[sigma, count] = np.full((len(faces), projected.shape[1]), np.nan)
            embeddings[sigma, count][found] = projected
    practised = {settings: practice.expert(rows[tuning], tuning_who) for settings, rows in embeddings.items()}
    sigma, count = min(practised, key=lambda settings: practice.errors(practised[settings]).count)
    weight = np.float32(practice.weight(practised[sigma, count]))

    test = ExpertScores.across(faces[real], person, group)
    expert = test.expert(embeddings[sigma, count][real], person)
    cases = (test, expert), (practice, practised[sigma, count])
    errors = {
        "The daemon": [trials.errors(trials.daemon) for trials, _ in cases],
        "KFLD+v alone": [trials.errors(scores) for trials, scores in cases],
        "Both": [trials.errors(trials.daemon + weight * scores) for trials, scores in cases],
    }
    for factor in map(np.float32, WEIGHT_FACTORS):
        errors[f"Both, weight x {factor:g}"] = [t.errors(t.daemon + factor * weight * scores) for t, scores in cases]
    before, after = errors["The daemon"][0].count, errors["Both"][0].count
    lost = int(np.isinf(test.daemon[np.arange(len(test.truth)), test.truth]).sum())
    milliseconds = _frame_ms(next(face for face in faces if face), eyes, images[training])
    chosen = {"sigma": sigma, "components": count}
    report.results["expert"] = {"errors": errors, "unmendable": lost, "ms": milliseconds, **chosen}
    report.add(
        "KFLD+v as one more expert",
        f"Trained on {first_tuning // VIEWS} simulated people. Sigma {sigma:g}, {count} components and the weight were "
        f"chosen on {people - first_tuning // VIEWS} more. Errors are in pair tests; {lost} of those on the recordings "
        "are frames or people with no usable face, which no expert can mend.",
        Table("Errors", ["Method", "Recordings", "Simulated, tuned on"], [[key, *row] for key, row in errors.items()]),
        Table("Gain and cost", ["Errors before", "After", "Milliseconds a frame"], [[before, after, milliseconds]]),
    )


def _simulate(head_model: Path, people: range, seed: int) -> list[Face | None]:
    """Each person's views come from different visits to one sensor."""
    model, detector, faces = load_head_model(head_model), FaceDetector(models_of().vision), []
    for person in people:
        random = np.random.default_rng([SIMULATION, seed, person])
        body, sensor = Body.draw(model, random), SimulatedSensor.draw(random, KINDS[person % len(KINDS)])
        sequence = [clips.visit(body, random, 1)[0] for _ in range(VIEWS)]
        faces += [nearest_face(frame, detector) for frame in clips.render(sequence, sensor, random, crop=True)]
    return faces


def _causes(eyes: Sequence[Karklin], images: F32x3) -> Floats:
    return np.hstack([model.causes(patches) for model, patches in zip(eyes, eye_patches(images), strict=True)])


def _frame_ms(face: Face, eyes: Sequence[Karklin], training: F32x3) -> float:
    """Processor time for the range image, v and the products with the training images: nearly all of the work."""
    known = training.reshape(len(training), -1)

    def work() -> None:
        image = from_surface(face.surface)
        _causes(eyes, image[None])
        np.dot(known, image.ravel())

    return 1000 * statistics.median(timeit.repeat(work, timer=time.process_time, repeat=9, number=1))
