"""The guards of enrolment on real people."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from depthid.identity.enrolment import same_face
from depthid.identity.enrolment.audit import QUICK, audit
from depthid.identity.enrolment.collect import UNLIKE_THE_REST, ViewCollector
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.enrolment.errors import KnownFaceError, MixedFacesError
from depthid.sensors.sources import open_clips
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import plan_for
from depthid_tools.evaluate.enrolment_trials import POLLUTIONS, gather, name_trial, pollution_trial
from depthid_tools.harness.subjects import enrolled, views_from
from tests.tools.evaluate.test_rerendered import heads, rerender


@pytest.fixture(scope="module")
def people(shared):
    clips = read_folder(shared / "data/faces")
    return gather(clips, plan_for(clips))


@pytest.fixture(scope="module")
def later(people, models):
    return [views_from(([face] for face in person.later), models) for person in people]


@pytest.fixture(scope="module")
def household(people, models):
    entries = []
    for person in people:
        entries.append(enrol(models, entries, person.name, views_from(([f] for f in person.enrolment), models)))
    return entries


def counts(rate):
    return rate.count, rate.total


@pytest.mark.parametrize("thin", [{}, {"thin_entry": True}, {"thin_offer": True}])
def test_a_name_takes_its_owners_other_poses_and_nobody_elses(people, thin):
    trial = name_trial(people, **thin)
    assert (counts(trial.anothers_face), counts(trial.own_face)) == ((0, 110), (11, 11))


@pytest.mark.parametrize(("pollution", "refused"), [("3 of 21", 0), ("6 of 24", 0), ("half", 11)])
def test_an_intruder_is_left_out_and_counted_or_the_folder_is_refused(people, pollution, refused):
    trial = pollution_trial(people, POLLUTIONS[pollution], partners=1)
    assert counts(trial.refused) == (refused, 11)
    assert (trial.intruder_stored.count, trial.intruder_named.count, trial.undercounted.count) == (0, 0, 0)


def test_the_trials_notice_a_guard_that_lets_anyone_in(people, monkeypatch):
    monkeypatch.setattr(same_face, "SAME_FACE_SCORE", -100.0)
    assert counts(name_trial(people[:2]).anothers_face) == (2, 2)
    trial = pollution_trial(people[:2], POLLUTIONS["half"])
    assert (trial.intruder_stored.count, trial.intruder_named.count, trial.undercounted.count) == (2, 2, 2)


def test_an_intruder_is_counted_in_a_recording_longer_than_the_pool(people, models):
    owner, intruder, enrolment = people[0], people[2], ViewCollector(models)
    for face in (*owner.enrolment, *intruder.enrolment[6:12], *owner.later, *owner.enrolment):
        enrolment.add([face])
    assert not {view.yaw for view in enrolment.views()} & {face.pose.angles()[0] for face in intruder.enrolment}
    assert enrolment.left_out == {UNLIKE_THE_REST: 6}


def test_a_members_other_poses_are_refused_under_a_new_name(household, later, models):
    for member, views in zip(household, later, strict=True):
        with pytest.raises(KnownFaceError) as refusal:
            enrol(models, household, "new", views)
        assert (refusal.value.name, refusal.value.known_as) == ("new", member.member.name)


def test_views_that_an_older_board_mixed_are_refused(household, models):
    with pytest.raises(MixedFacesError):
        enrol(models, [], "new", household[0].views[:12] + household[2].views[:4])


def test_an_audit_finds_each_face_twice_and_each_two_in_one(household, later, models):
    assert audit(household, models) == []
    for (one, other), views in zip(pairwise(household), later, strict=False):
        name, rest = one.member.name, [person for person in household if person not in (one, other)]
        twice = enrol(models, [], "again", views, force=True)
        mixed = enrol(models, [other], other.member.name, views, force=True)
        assert [(f.kind, f.names) for f in audit([*household, twice], limit=QUICK)] == [("duplicate", ("again", name))]
        assert [(f.kind, f.names) for f in audit([*rest, mixed], models)] == [("mixed", (other.member.name,))]
    assert audit([*household, replace(twice, member=replace(twice.member, never_name=True))], models) == []


def test_three_frames_from_three_sides_are_enrolled_though_one_is_in_doubt(people, models):
    kept = [len(views_from(([face] for face in person.enrolment[2::6]), models)) for person in people]
    assert min(kept) >= 2


def test_a_bowed_head_in_three_poses_through_a_noisy_sensor_is_one_person(shared, models):
    detector, rng = FaceDetector(models.vision), np.random.default_rng(0)
    poses = [heads(clip, detector) for clip in open_clips(shared / "data/faces/p11")[3:6]]
    assert len(enrolled([rerender(pose, 0.8, 1, rng) for pose in poses], models)) >= 6
