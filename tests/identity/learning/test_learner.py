from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from depthid.identity.encode import Encoder
from depthid.identity.learning import learner as learner_module
from depthid.identity.learning.anchor import Anchor, AnchoredVisit
from depthid.identity.learning.store import MAX_LEARNED_VIEWS
from depthid.identity.match import LEARNED_PENALTY, Matcher
from depthid.identity.people import Member, Person, Roster
from tests.identity.learning.visits import ADA, BEN, START, daily, enrolled, found, grown, learner_of, visit_of


@pytest.fixture(scope="module")
def people(models, faces):
    return [enrolled(models, faces, member) for member in (ADA, BEN)]


@pytest.fixture
def taught(models, people, faces):
    learner, roster = learner_of(models, people)
    daily(learner, [visit_of(faces["ada"]), visit_of(faces["ben"], BEN)] * 2)
    assert set(roster.learned.by_place) == {0, 1}
    return learner


def test_views_come_from_the_second_visit_on_and_stay_bounded(models, people, faces):
    learner, roster = learner_of(models, people)
    codes = roster.codes.copy()
    assert daily(learner, [visit_of(faces["ada"])] * 7) == [0, 2, 2, 2, 2, 2, 2]
    assert len(learner.records["aa"].views) == MAX_LEARNED_VIEWS
    assert np.array_equal(roster.codes, codes)
    assert daily(learner, [visit_of(faces["ada"], margin=25)] * 7, first=7) == [0] * 6 + [2]  # ample, so weekly


def test_tracks_within_a_minute_are_one_visit(models, people, faces):
    learner, _ = learner_of(models, people)
    assert [learner.consider(visit_of(faces["ada"]), START + s) for s in (0, 30, 70, 110, 200)] == [0, 0, 0, 0, 2]
    assert len(learner.records["aa"].margins) == 2


@pytest.mark.parametrize("who", ["stranger", "ben"])
def test_another_face_is_not_learned_however_surely_it_was_named(taught, faces, who):
    assert daily(taught, [visit_of(faces[who], margin=25)] * 3, first=9) == [0, 0, 0]


def test_learned_views_do_not_vouch_for_a_face(models, people, faces, taught):
    strangers = taught.records["bb"].views
    learner, _ = learner_of(models, people[:1], {"aa": structs.replace(taught.records["aa"], views=strangers)})
    assert daily(learner, [visit_of(faces["ben"], margin=25)] * 3) == [0, 0, 0]


@pytest.mark.parametrize(
    ("margins", "learned"),
    [
        ([30, 30, 8, 30], [0, 2, 0, 2]),  # a look-alike between a member's visits
        ([2, 2, 30, 2, 30], [0, 0, 0, 0, 2]),
        ([30, *[8] * 21], [0] * 22),  # the look-alike comes alone for three weeks
        ([30, *[8] * 57], [0] * 56 + [2, 2]),  # a change that lasts
    ],
)
def test_a_margin_must_be_wide_and_near_the_best_of_late(models, people, faces, monkeypatch, margins, learned):
    matches = (AnchoredVisit(0, margin, (margin,) * 5) for margin in margins)
    monkeypatch.setattr(Anchor, "match", lambda *_: next(matches))
    assert daily(learner_of(models, people)[0], [visit_of(faces["ada"])] * len(margins)) == learned


def test_look_alikes_neither_learn_nor_gain_from_what_was_learned(models, people, faces, taught):
    twins = [people[0], Person(Member("cc", "twin"), people[0].views)]
    learner, roster = learner_of(models, twins, taught.records)
    probe, matcher = Encoder(models).encode(faces["ada"][1]), Matcher(models, roster)
    assert np.array_equal(matcher.match(probe).scores, matcher.enrolled_scores(probe))
    assert daily(learner, [visit_of(faces["ada"])] * 3) == [0, 0, 0]


def test_learned_views_raise_the_bar_for_a_name_but_never_make_a_stranger(models, people, faces, taught):
    _, roster = learner_of(models, people[:1], taught.records)
    matcher, probe = Matcher(models, roster), Encoder(models).encode(faces["ada"][1])
    roster.learned.by_place = {0: roster.codes}  # views that add nothing
    assert matcher.match(probe).scores[0] == pytest.approx(matcher.enrolled_scores(probe)[0] - LEARNED_PENALTY)
    other = Encoder(models).encode(faces["ben"][1])
    assert matcher.match(other).scores[0] == matcher.enrolled_scores(other)[0]


def test_growth_is_followed_step_by_step_and_outlives_the_learner(models, people, frames):
    learner, roster = learner_of(models, people)
    matcher = Matcher(models, roster)
    sizes = [found(models, grown(frames["ada"][1::4], percent)) for percent in range(0, 16, 2)]
    daily(learner, [replace(visit_of([]), faces=tuple(own)) for own in sizes])
    assert 10 <= learner.records["aa"].growth <= 14
    probe = Encoder(models).encode(found(models, grown(frames["ada"][7:8], 14))[0])
    assert matcher.match(probe).scores[0] > matcher.enrolled_scores(probe)[0] + 3
    again = Matcher(models, learner_of(models, people[::-1], learner.records)[1])
    assert again.match(probe).scores[1] == pytest.approx(matcher.match(probe).scores[0], abs=1)


def changed(person, **fields):
    return replace(person, views=tuple(replace(view, **fields) for view in person.views))


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda ada, new: [replace(ada, member=replace(ADA, name="eve"))], True),
        (lambda ada, new: [Person(ADA, ada.views[2:] + new.views)], True),
        (lambda ada, new: [changed(ada, day=0)], True),  # 0.1.0 rewrote the gallery
        (lambda ada, new: [], False),
        (lambda ada, new: [new], False),
        (lambda ada, new: [changed(ada, day=700_001)], False),  # replaced by the same frames
        (lambda ada, new: [Person(ADA, ada.views[:5])], False),
        (lambda ada, new: [replace(ada, member=replace(ADA, never_name=True))], False),
    ],
)
def test_what_a_change_of_the_gallery_keeps(models, people, faces, taught, change, kept):
    roster = Roster.of([people[1], *change(people[0], enrolled(models, faces, ADA, slice(1, None, 2)))])
    taught.use(roster)
    assert set(taught.records) == ({"aa", "bb"} if kept else {"bb"})
    assert set(roster.learned.by_place) == ({0, 1} if kept else {0})


def test_switched_off_it_drops_views_and_still_notes_matches(models, people, faces, taught):
    learner, roster = learner_of(models, people, taught.records, learn=False)
    assert daily(learner, [visit_of(faces["ada"])] * 2) == [0, 0]
    assert (roster.learned.by_place, learner.records["aa"].views, len(learner.records["aa"].margins)) == ({}, (), 4)


def test_an_unreadable_surface_costs_only_that_persons_views(models, people, taught):
    record = taught.records["aa"]
    spoilt = structs.replace(record, views=(structs.replace(record.views[0], surface=b"?"),))
    assert set(learner_of(models, people, {**taught.records, "aa": spoilt})[1].learned.by_place) == {1}


def test_whoever_was_named_longest_ago_makes_room(models, people, faces, monkeypatch):
    monkeypatch.setattr(learner_module, "MAX_PEOPLE_LEARNED", 1)
    learner, roster = learner_of(models, people)
    daily(learner, [visit_of(faces["ada"])] * 2 + [visit_of(faces["ben"], BEN)] * 2)
    assert (set(roster.learned.by_place), learner.records["aa"].views) == ({1}, ())
