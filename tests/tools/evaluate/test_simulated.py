import json
from dataclasses import replace

import numpy as np
import pytest

from depthid.cli.main import main
from depthid_tools.evaluate.simulated import clip_spec, dataset
from depthid_tools.evaluate.simulated.dataset import Household, SimulatedDataset
from depthid_tools.harness.variant import SHIPPED


@pytest.fixture
def head_model(shared):
    return shared / "data/head-model/ict_facekit.npz"


@pytest.fixture
def short_clips(monkeypatch):
    """Rendering is nearly all of the cost, so clips stop after a few frames, and walks start close by."""
    spec = SimulatedDataset.spec
    monkeypatch.setattr(SimulatedDataset, "spec", lambda *args, **more: replace(spec(*args, **more), length=5))
    monkeypatch.setattr(clip_spec, "WALK_FROM_M", 1.3)
    monkeypatch.setattr(clip_spec, "WALK_TO_M", 0.9)


def test_every_protocol_and_the_ablation_run_and_count_their_trials(head_model, short_clips, models, tmp_path):
    models.save(tmp_path / "variants/same")
    options = ["--size", "0.001", "--jobs", "1", "--ablation", str(tmp_path / "variants"), "--out", str(tmp_path)]
    assert main(["evaluate", "--simulated", str(head_model), *options]) == 0
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert results["sets"]["pairs"] == 30
    for gallery in ("household", "thousand"):
        assert (results[gallery]["named"]["total"], results[gallery]["strangers_named"]["total"]) == (5, 2)
        assert results[gallery]["ever_named"]["count"] >= 3
    assert [tally["named"]["total"] for tally in results["changes"].values()] == [5] * 4
    assert [tally["named"]["total"] for tally in results["sensors"].values()] == [30] + [5] * 6
    assert results["walk"]["ever_named"]["total"] >= 3
    assert [(results[name]["count"], results[name]["total"]) for name in ("linger", "decoys")] == [(0, 1), (0, 4)]
    assert list(results["ablation"]) == ["complete", "same", "no-fusion"]
    assert results["ablation"]["same"] == results["ablation"]["complete"]
    assert results["precision"]["int8"]["total"] == results["precision"]["float32"]["total"] > 50


def test_a_spec_gives_the_same_frames_and_another_seed_gives_others(head_model):
    spec = clip_spec.ClipSpec(head_model, 0, "stranger", 1, "visit", length=1)
    first, again, other = (next(replace(spec, seed=seed).frames()).values for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_sensor_is_tilted_up_and_turned_towards_the_path(head_model):
    walk = clip_spec.ClipSpec(head_model, 0, "walker", 0, "walk")
    noses = np.array([posed.pose.nose for posed in clip_spec._walk(walk._body(), 1.9, np.random.default_rng(0))])
    assert np.linalg.norm(noses[-1] - noses[0]) / (len(noses) - 1) * 30 == pytest.approx(1.2, abs=0.02)
    right, up = np.degrees(np.arctan2(noses[0, :2], noses[0, 2])) * [1, -1]
    assert (right, up) == pytest.approx((6.7 - clip_spec.MOUNT_PAN, 10.5 - clip_spec.MOUNT_TILT), abs=2.5)


def test_cached_codes_are_not_rendered_again(head_model, tmp_path, monkeypatch):
    cached = SimulatedDataset.open(head_model, 0, 1.0, tmp_path, SHIPPED)
    trials, homes = [(cached.spec("member", 0, "visit", length=3), ["home"])], {"home": Household.of({})}
    before = cached.play("", trials, homes)[0]["home"]
    monkeypatch.setattr(dataset, "trace", None)
    assert cached.play("", trials, homes)[0]["home"].ending == before.ending != "no face"
