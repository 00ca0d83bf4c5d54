from dataclasses import replace

import pytest

from depthid.errors import DepthidError
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.sources import open_clips
from depthid.service.history.log import DAY_S
from depthid.service.history.review import MAX_VISITS, ReviewBuffer
from depthid.service.rpc.messages import FetchReview, ListReview
from tests.service.history.visits import visit
from tests.service.sightings import ADA


@pytest.fixture(scope="module")
def sightings(models, demo):
    def of(name):
        pipeline, (clip,) = Recogniser(models, Roster.of()), open_clips(str(demo / "people" / name), None)
        return [replace(sighting, track=1) for frame in clip.frames() for sighting in pipeline.observe(frame)][:8]

    return {name: of(name) for name in ("ada", "ben")}


def pass_by(review, sightings, member=None):
    for second, sighting in enumerate(sightings):
        review.observe([sighting], second)
    review.visit_ended(ended := visit(member, tracks=(1,)))
    review.poll(10)
    return ended.id


def held(review):
    return [each.id for each in review.describe(ListReview()).visits]


def test_nothing_is_held_while_it_is_off_or_of_a_named_visit(models, sightings):
    off, on = ReviewBuffer(models, enabled=False), ReviewBuffer(models, enabled=True)
    pass_by(off, sightings["ada"])
    pass_by(on, sightings["ada"], ADA)
    assert held(off) == held(on) == []


def test_a_face_is_held_for_less_than_a_day(models, sightings):
    review = ReviewBuffer(models, enabled=True)
    visit_id = pass_by(review, sightings["ada"])
    review.poll(DAY_S / 2)
    assert len(review.fetch(FetchReview(visit_id)).views) >= 6
    review.poll(DAY_S)
    with pytest.raises(DepthidError, match="no longer"):
        review.fetch(FetchReview(visit_id))


def test_only_the_latest_are_held(models, sightings):
    review = ReviewBuffer(models, enabled=True)
    ids = [pass_by(review, sightings["ada"][:1]) for _ in range(MAX_VISITS + 2)]
    assert held(review) == ids[2:]


def test_a_visit_that_mixes_two_people_is_not_offered(models, sightings):
    review = ReviewBuffer(models, enabled=True)
    pass_by(review, sightings["ada"][:4] + sightings["ben"][:4])
    assert held(review) == []
