import json
import shutil

import numpy as np
import pytest
from pypcd4 import PointCloud

from depthid.cli.main import main
from depthid_tools.reporting.metrics import NO_ANSWER
from depthid_tools.reporting.report import Report
from depthid_tools.study.kfld.expert import ExpertScores
from depthid_tools.study.shot import leave_one_out
from depthid_tools.study.shot.corpus import Labels
from depthid_tools.study.shot.reading import read_corpus


@pytest.fixture(scope="module")
def faces(shared, tmp_path_factory):
    """Four real people in three poses, three frames each: with two, a frame has too few neighbours of its own."""
    folder = tmp_path_factory.mktemp("faces")
    shutil.copy(shared / "data/faces/camera.toml", folder)
    for frame in (shared / "data/faces").glob("p0[1-4]/pose[345]/[234].png"):
        copy = folder.joinpath(*frame.parts[-3:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(frame, copy)
    return folder


def study(name, folder, out, *options):
    assert main(["study", name, str(folder), "--out", str(out), "--jobs", "1", *map(str, options)]) == 0
    return json.loads((out / "results.json").read_text())


def test_the_shot_study_runs_every_experiment(faces, tmp_path, monkeypatch):
    monkeypatch.setattr("depthid_tools.study.shot.corpus.SMALL_FRAMES", 8)
    monkeypatch.setattr(leave_one_out, "REGION_COUNTS", {0.03: (4, 6), 0.02: (4, 6)})
    results = study("shot", faces, tmp_path, "--svm-keypoints", 80)
    assert results["frames"]["used"] >= 33
    pairs = results["pairs"]
    assert pairs["The daemon"]["mean"] > 0.9
    assert pairs["One KNN, correlation"]["mean"] > 0.5  # chance is 0.25
    assert pairs["KNN experts, correlation"]["pooled"]["total"] == 2 * results["frames"]["used"]
    assert [name for name in pairs if not pairs[name]["comparable"]] == [name for name in pairs if "Online" in name]
    assert results["cross_validation"]["One KNN, Euclidean"]["mean"] > 0.5
    assert results["radii"]["SHOT on SIFT keypoints, radius 6 cm"]["macro_f1"] > 0.3  # here chance is 1 in 7
    assert len(results["patches"]) == 8
    assert len(results["transfer"]) == 6
    assert results["svm"]["pose4"]["SVM"]["total"] == 12
    assert "not comparable" in (tmp_path / "report.html").read_text()


def test_crops_stored_as_the_thesis_did_are_studied_in_one_set(faces, tmp_path):
    corpus = read_corpus(Report(""), faces, None, 0)
    for frame, (cloud, person) in enumerate(zip(corpus.clouds, corpus.labels.person, strict=True)):
        (folder := tmp_path / f"crops/{person}/2_roll").mkdir(parents=True, exist_ok=True)
        PointCloud.from_xyz_points(cloud.points - cloud.points.min(axis=0)).save(folder / f"{frame}.pcd")
    results = study("shot", tmp_path / "crops", tmp_path / "out", "--only", "pairs", "transfer")
    assert results["frames"]["used"] >= len(corpus.clouds) - 1
    assert results["cross_validation"]["One KNN, Euclidean"]["mean"] > 0.5
    assert results["cross_validation"]["The daemon"]["mean"] > 0.9
    assert "need two sets" in (tmp_path / "out/report.html").read_text()


def test_kfld_runs_on_range_images_and_as_an_expert(shared, faces, tmp_path):
    head = shared / "data/head-model/ict_facekit.npz"
    results = study("kfld", faces, tmp_path, "--splits", 2, "--expert", head, "--expert-people", 9)
    assert results["methods"]["Eigenfaces"]["rank_1"] > 0.7
    errors = results["expert"]["errors"]
    assert errors["Both"][0]["total"] == 72
    assert errors["KFLD+v alone"][0]["value"] < 0.7  # chance is 0.75


@pytest.mark.parametrize("name", ["shot", "kfld"])
def test_one_person_is_refused(faces, tmp_path, capsys, name):
    shutil.copytree(faces, tmp_path / "one", ignore=shutil.ignore_patterns("p0[2-4]"))
    assert main(["study", name, str(tmp_path / "one"), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 1
    assert "fewer than two people" in capsys.readouterr().err.splitlines()[-1]


def test_an_expert_is_weighed_by_what_it_adds():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=500)
    daemon, telling, idle = random.normal(size=(3, 500, 5)).astype(np.float32)
    trials = ExpertScores(daemon + np.eye(5, dtype=np.float32)[truth], [], truth)
    assert trials.weight(telling + 2 * np.eye(5, dtype=np.float32)[truth]) == pytest.approx(2, abs=0.5)
    assert trials.weight(idle) < 0.15


def test_the_small_set_takes_roll_first_then_the_most_frontal_evenly():
    person, in_set = np.divmod(np.arange(6).repeat(50), 3)
    labels = Labels(["ada", "ben"], ["far", "front", "Roll"], person, in_set, np.array([30.0, 0, 5])[in_set])
    chosen = labels.small()
    assert np.bincount(3 * person[chosen] + in_set[chosen]).tolist() == [0, 26, 50, 0, 26, 50]
    assert labels.accuracy(chosen, np.full(len(chosen), NO_ANSWER)).count == 0
