"""The thesis's last two experiments: knowledge transfer (table 4.18) and support vector machines (section 4.8)."""

import numpy as np

from depthid_tools.reporting.report import Cell, Report, Share, Table
from depthid_tools.study.arrays import Indices
from depthid_tools.study.jobs import Cache
from depthid_tools.study.shot.corpus import Corpus, Labels
from depthid_tools.study.shot.experts import Classifier
from depthid_tools.study.shot.features import Features
from depthid_tools.study.shot.leave_one_out import EXPERTS
from depthid_tools.study.shot.networks import PRODUCT, WEIGHTING, transferred
from depthid_tools.study.shot.regions import Regions
from depthid_tools.study.shot.svm import SvmCrossValidator

TRANSFER_SETS = 3
THESIS_ENSEMBLE = 0.6361
# Each rule, with its accuracy from plain outputs and from their softmax.
THESIS_TRANSFER = {"product rule": (PRODUCT, 0.5405, 0.5219), "weighting": (WEIGHTING, 0.4052, 0.4773)}
THESIS_SVM = {"pitch": 0.8278, "roll": 0.8651}
SVM_FOLDS = 5
SCORED_PER_TUNED = 6  # tuning takes about a hundred cross-validations, and the score only one


def add_transfer(report: Report, corpus: Corpus, features: Features, seed: int) -> None:
    """Yaw trains the MLPs and freestyle tests them, or else the two most turned sets. The rest train the experts."""
    labels, people = corpus.labels, len(corpus.labels.people)
    yaw, freestyle = labels.named("yaw"), labels.named("free")
    *rest, training, test = sorted(labels.frontal_first(), key=lambda index: (index == freestyle, index == yaw))
    examples, tests, both = labels.frames(training), labels.frames(test), labels.frames(*rest, training)

    def experts(gallery: Features) -> Classifier:
        return Classifier(gallery, people, "correlation", Regions.learn(gallery, EXPERTS, seed, metric="correlation"))

    plain = experts(features.of(both)).vote(features.of(tests)).sum_rule(tests)
    rows: list[list[Cell]] = [["KNN experts, on both", labels.accuracy(tests, plain), Share(THESIS_ENSEMBLE)]]
    votes = experts(features.of(labels.frames(*rest))).vote(features.of(labels.frames(training, test)))
    for name, (rule, *cited) in THESIS_TRANSFER.items():
        answers = transferred(rule, votes.support(examples), labels.person[examples], votes.support(tests), seed)
        for ending, given, figure in zip(("", ", softmax"), answers, cited, strict=True):
            rows.append([f"KNN experts and MLP, {name}{ending}", labels.accuracy(tests, given), Share(figure)])
    rows.append(["The daemon, on both", labels.accuracy(tests, corpus.daemon(both, tests)), None])
    report.results["transfer"] = {row[0]: row[1] for row in rows}
    report.add(
        "Knowledge transfer",
        f"The experts learn from {', '.join(labels.sets[index] for index in sorted(rest))}; the MLPs from the experts' "
        f"outputs on {labels.sets[training]}. All are tested on {labels.sets[test]}, whose labels they never see.",
        Table("Table 4.18", ["Method", "Accuracy", "Thesis"], rows),
    )


def add_svms(report: Report, labels: Labels, features: Features, cache: Cache, samples: int, seed: int) -> None:
    """On the sets named for pitch and roll, or else the most frontal."""
    cited = {index: Share(figure) for word, figure in THESIS_SVM.items() if (index := labels.named(word)) is not None}
    sets = list(cited) or labels.frontal_first()[:1]
    tasks = [(features.of(labels.frames(index)), labels.frames(index), labels, samples, seed) for index in sets]
    results = dict(zip(sets, cache.spread("SVMs", _tuned_and_scored, tasks), strict=True))
    report.results["svm"] = {labels.sets[index]: result for index, result in results.items()}
    rows = [[labels.sets[index], *result.values(), cited.get(index)] for index, result in results.items()]
    report.add(
        "Support vector machines",
        f"Five-fold cross-validation, all against all. C and sigma are tuned on up to {samples:,} random keypoints, "
        f"then scored on up to {SCORED_PER_TUNED * samples:,}. As in the thesis, tuning sees the same frames.",
        Table("Section 4.8", ["Set", *results[sets[0]], "Thesis, SVM"], rows),
    )


def _tuned_and_scored(features: Features, frames: Indices, labels: Labels, samples: int, seed: int) -> dict[str, Cell]:
    folds = labels.folds(frames, SVM_FOLDS, seed)
    shuffled = np.random.default_rng(seed).permutation(len(features.frames))
    few, many = (features.rows(np.sort(shuffled[:count])) for count in (samples, SCORED_PER_TUNED * samples))
    tuned = SvmCrossValidator(few, frames, folds).tune(labels.person[frames], seed)
    knn = Classifier(many, len(labels.people)).vote(many, folds=folds)
    return {
        "C": tuned.box,
        "Sigma": tuned.sigma,
        "Tuning, grid": Share(tuned.grid_accuracy),
        "Tuning, swarm": Share(tuned.swarm_accuracy),
        "SVM": labels.accuracy(frames, SvmCrossValidator(many, frames, folds).answers(tuned.box, tuned.sigma)),
        "One KNN, same keypoints": labels.accuracy(frames, knn.sum_rule(frames)),
    }
