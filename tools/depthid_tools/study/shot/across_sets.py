"""Ten-fold cross-validation within each set, and pair tests between them (tables 4.4 to 4.17)."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from depthid_tools.reporting.metrics import NO_ANSWER, confusion, f1_scores
from depthid_tools.reporting.report import Cell, Matrix, Report, Share, Table
from depthid_tools.study.arrays import Indices
from depthid_tools.study.jobs import Cache
from depthid_tools.study.shot.corpus import Corpus, Labels
from depthid_tools.study.shot.experts import Classifier
from depthid_tools.study.shot.features import Features, Recipe
from depthid_tools.study.shot.leave_one_out import EXPERTS, SIFT_SHOT
from depthid_tools.study.shot.networks import PRODUCT, STACKED, WEIGHTING, online
from depthid_tools.study.shot.regions import Regions

FOLDS = 10
VOXEL_SHOT = Recipe("SHOT", "voxels", 0.06, 0.03)
CUBES = Recipe("occupancy", "SIFT", 0.03)
RECIPES = (SIFT_SHOT, VOXEL_SHOT, CUBES)

EUCLIDEAN, CORRELATION, MAJORITY = "One KNN, Euclidean", "One KNN, correlation", "One KNN, correlation, majority vote"
ENSEMBLE, DAEMON = "KNN experts, correlation", "The daemon"
ON_VOXELS, ON_CUBES = "One KNN, voxel keypoints", "One KNN, occupancy cubes, Hamming"
ONLINE = {
    "Online weighting MLP": WEIGHTING,
    "Online stacked MLP, product rule": PRODUCT,
    "Online stacked MLP alone": STACKED,
}
THESIS_FOLDS = {EUCLIDEAN: 0.9592, ENSEMBLE: 0.9534}
THESIS_PAIRS = {EUCLIDEAN: 0.5564, CORRELATION: 0.5708, ENSEMBLE: 0.5565}
THESIS_PAIRS |= zip(ONLINE, (0.5812, 0.6839), strict=False)
NOT_COMPARABLE = "not comparable: learns from the test labels"

# For each method, training sets x frames. A frame of the training set itself is answered by cross-validation.
Answers = Mapping[str, Indices]


def answer_all(corpus: Corpus, features: Mapping[Recipe, Features], cache: Cache, seed: int) -> Answers:
    labels, sets = corpus.labels, range(len(corpus.labels.sets))
    by_set = cache.spread("Folds and pairs", _trained_on, [(index, features, labels, seed) for index in sets])
    for index, answers in enumerate(by_set):
        own, folds = labels.set == index, _folds(labels, index, seed)
        answers[DAEMON] = np.full(len(own), NO_ANSWER)
        for fold in np.unique(folds):
            held_out = folds == fold
            answers[DAEMON][held_out] = corpus.daemon(np.flatnonzero(own & ~held_out), np.flatnonzero(held_out))
    return {method: np.array([answers[method] for answers in by_set]) for method in by_set[0]}


def add_folds(report: Report, labels: Labels, answers: Answers) -> None:
    frames = np.arange(len(labels.set))
    own = {method: given[labels.set, frames] for method, given in answers.items() if method not in ONLINE}
    sets = [labels.frames(index) for index in range(len(labels.sets))]
    rates = {method: [labels.accuracy(chosen, given[chosen]) for chosen in sets] for method, given in own.items()}
    means = {method: Share(np.mean([rate.value for rate in row])) for method, row in rates.items()}
    scores = {method: labels.f1(frames, given) for method, given in own.items()}
    report.results["cross_validation"] = {
        method: {
            "mean": means[method],
            "micro_f1": scores[method][0],
            "macro_f1": scores[method][1],
            "sets": dict(zip(labels.sets, rates[method], strict=True)),
        }
        for method in own
    }
    rows: list[list[Cell]] = [[method, means[method], *scores[method], _cited(THESIS_FOLDS, method)] for method in own]
    counts = confusion(labels.person, own[EUCLIDEAN], len(labels.people))
    report.add(
        "Ten-fold cross-validation",
        "Within each set, with SHOT of 6 cm on SIFT keypoints, K = 3 and the sum rule unless a row says otherwise. "
        "Neighbouring frames of one sitting fall in different folds, so this is an easy test.",
        Table(
            "Mean over the sets (tables 4.4 and 4.5)", ["Method", "Accuracy", "Micro F1", "Macro F1", "Thesis"], rows
        ),
        Matrix("By set", list(rates), labels.sets, list(rates.values())),
        Matrix.of_confusion(EUCLIDEAN, labels.people, counts),
    )


def add_pairs(report: Report, labels: Labels, answers: Answers) -> None:
    sets = range(len(labels.sets))
    trained, frames = np.nonzero(np.array(sets)[:, None] != labels.set)
    summary: list[list[Cell]] = []
    matrices, confusions, results, of_set = [], [], {}, [labels.frames(index) for index in sets]
    for method, given in answers.items():
        rates = {(a, b): labels.accuracy(of_set[b], given[a, of_set[b]]) for a, b in permutations(sets, 2)}
        counts = confusion(labels.person[frames], given[trained, frames], len(labels.people))
        mean, (micro, macro) = Share(np.mean([rate.value for rate in rates.values()])), f1_scores(counts)
        name = f"{method} ({NOT_COMPARABLE})" if method in ONLINE else method
        pooled = labels.accuracy(frames, given[trained, frames])
        summary.append([name, mean, pooled, Share(macro), _cited(THESIS_PAIRS, method)])
        cells = [[rates.get((a, b)) for b in sets] for a in sets]
        matrices.append(Matrix(name, labels.sets, labels.sets, cells, "trained \N{RIGHTWARDS ARROW} tested"))
        if method in (CORRELATION, ENSEMBLE, DAEMON):
            confusions.append(Matrix.of_confusion(f"{method}, all pairs", labels.people, counts))
        results[method] = {"mean": mean, "pooled": pooled, "micro_f1": micro, "macro_f1": macro, "confusion": counts}
        results[method]["comparable"] = method not in ONLINE
    report.results["pairs"] = results
    columns = ["Method", "Mean", "All frames", "Macro F1", "Thesis"]
    report.add(
        "Pair tests",
        f"Trained on one set and tested on another, in all {len(sets) * (len(sets) - 1)} ways. The online MLPs are "
        "told each test frame's true name after they answer it, so their figures cannot be compared with the others.",
        Table("Mean over the pairs (tables 4.6 and 4.14-17)", columns, summary),
    )
    report.add("Pair tests, pair by pair", "", *matrices, *confusions)


def _trained_on(index: int, features: Mapping[Recipe, Features], labels: Labels, seed: int) -> dict[str, Indices]:
    """Every method's answer for every frame, from one set."""
    everything, own, people = np.arange(len(labels.set)), labels.frames(index), len(labels.people)
    folds, shot = _folds(labels, index, seed), features[SIFT_SHOT].of(own)
    regions = Regions.learn(shot, EXPERTS, seed, metric="correlation")
    classifiers = {
        EUCLIDEAN: (Classifier(shot, people), SIFT_SHOT),
        CORRELATION: (Classifier(shot, people, "correlation"), SIFT_SHOT),
        ENSEMBLE: (Classifier(shot, people, "correlation", regions), SIFT_SHOT),
        ON_VOXELS: (Classifier(features[VOXEL_SHOT].of(own), people, "correlation"), VOXEL_SHOT),
        ON_CUBES: (Classifier(features[CUBES].of(own), people, "Hamming"), CUBES),
    }
    votes = {method: knn.vote(features[recipe], folds=folds) for method, (knn, recipe) in classifiers.items()}
    answers = {method: cast.sum_rule(everything) for method, cast in votes.items()}
    answers[MAJORITY] = votes[CORRELATION].majority(everything)
    answers |= {method: np.full(len(everything), NO_ANSWER) for method in ONLINE}
    for other in set(range(len(labels.sets))) - {index}:
        frames = labels.frames(other)
        support = votes[ENSEMBLE].support(frames)
        for method, rule in ONLINE.items():
            answers[method][frames] = online(rule, support, labels.person[frames], seed)
    return answers


def _folds(labels: Labels, index: int, seed: int) -> Indices:
    """The frames of all other sets make one more fold, which sees the whole of this one."""
    return np.where(labels.set == index, labels.folds(labels.frames(index), FOLDS, seed), FOLDS)


def _cited(figures: Mapping[str, float], method: str) -> Share | None:
    return Share(figures[method]) if method in figures else None
