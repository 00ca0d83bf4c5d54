"""Small runs of the trials of learning."""

from dataclasses import replace

import pytest

from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import plan_for
from depthid_tools.evaluate.growth import add_growth
from depthid_tools.evaluate.simulated import learning
from depthid_tools.evaluate.simulated.dataset import SimulatedDataset
from depthid_tools.harness.variant import SHIPPED
from depthid_tools.reporting.report import Report


@pytest.fixture
def report():
    return Report("", "")


@pytest.fixture
def dataset(shared):
    return SimulatedDataset.open(shared / "data/head-model/ict_facekit.npz", 0, 0.001, None, SHIPPED)


def test_real_faces_are_followed_as_they_grow(shared, report):
    clips = read_folder(shared / "data/faces")
    plan = plan_for(clips)
    some = [c for c in clips if c.person in ("p05", "p09") and c.condition in (*plan.enrol, "pose1", "pose6")]
    add_growth(report, some, plan)
    without, learned = report.results["growth"].values()
    assert learned.named_at_the_end.count == learned.named_at_the_end.total == 2
    assert without.named_at_the_end.count < 2
    assert (learned.wrong.count, learned.views_from_strangers, learned.strangers_named.total) == (0, 0, 64)


def test_a_household_learns_its_beards(dataset, report, monkeypatch):
    monkeypatch.setattr(learning, "ORDINARY_VISITS", 2)
    monkeypatch.setattr(learning, "HOUSEHOLD", 2)
    learning.add_learned_changes(report, dataset, ["a beard"])
    results = report.results["learning"]["a beard"]
    assert (results["named_with_learning"].count, results["wrong_names"].count) == (2, 0)
    assert results["views_learned"] > 0


def test_a_daily_relative_is_never_learned(dataset, report, monkeypatch):
    monkeypatch.setattr(learning, "LIKENESSES", (0.75,))
    learning.add_year(report, replace(dataset, size=0.005), days=30)
    [results] = report.results["year"].values()
    assert results["views_from_the_member"] > 0
    assert (results["views_from_the_relative"], results["wrong_names_with_learning"].count) == (0, 0)
    assert results["wrong_names_with_learning"].total == 30
