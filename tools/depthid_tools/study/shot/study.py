"""Runs the experiments in turn, and adds each to the report."""

from collections.abc import Collection

import numpy as np

from depthid_tools.reporting.report import Report
from depthid_tools.study.jobs import Cache
from depthid_tools.study.shot.across_sets import RECIPES, add_folds, add_pairs, answer_all
from depthid_tools.study.shot.corpus import Corpus
from depthid_tools.study.shot.learners import TRANSFER_SETS, add_svms, add_transfer
from depthid_tools.study.shot.leave_one_out import SIFT_SHOT, add_keypoints, add_patches


def run_study(
    report: Report, corpus: Corpus, cache: Cache, *, parts: Collection[str], svm_samples: int, seed: int
) -> None:
    labels = corpus.labels
    if {"pairs", "transfer", "svm"} & set(parts):
        features = corpus.features(RECIPES, np.arange(len(labels.set)), cache)
        report.results["sift_keypoints_per_frame"] = len(features[SIFT_SHOT].frames) / len(labels.set)
    if "pairs" in parts:
        answers = answer_all(corpus, features, cache, seed)
        add_folds(report, labels, answers)
        if len(labels.sets) > 1:
            add_pairs(report, labels, answers)
        else:
            report.add("Pair tests", "Not run: they need two sets, and there is one.")
    if "transfer" in parts:
        if len(labels.sets) >= TRANSFER_SETS:
            add_transfer(report, corpus, features[SIFT_SHOT], seed)
        else:
            report.add("Knowledge transfer", f"Not run: it needs {TRANSFER_SETS} sets.")
    if "svm" in parts:
        add_svms(report, labels, features[SIFT_SHOT], cache, svm_samples, seed)
    if "keypoints" in parts:
        add_keypoints(report, corpus, cache, seed)
    if "patches" in parts:
        add_patches(report, corpus, cache, seed)
