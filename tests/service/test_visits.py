from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.identity.occupant import Occupant, Place
from depthid.identity.people import Member
from depthid.service.presence import Presence
from depthid.service.visits import OpenVisits
from depthid.vision.face import Reason
from tests.broker import Daemon, Mosquitto
from tests.service.expect import EVENT, MISSED, event, state, story
from tests.service.sightings import ADA, BEN, seen

VISIT = "depthid/hall/visit"
STRANGER = seen(9, stranger=True)


def person(key, face=None, *, x=0.0, z=1.0, side=0, reason=Reason.TOO_TURNED, carried=None):
    place = Place((x, 0.0, z), side)
    return Occupant(key, place, place, z, 0.0, face, carried, None if face else reason)


def frames_of(periods):
    """Each period is (seconds, *occupants), shown at ten frames a second."""
    return [occupants for seconds, *occupants in periods for _ in range(round(10 * seconds))]


def play(*periods, between=lambda visits: None):
    visits, frames = OpenVisits(3.0), frames_of(periods)
    over = [visit for n, occupants in enumerate(frames) for visit in visits.observe(occupants, n / 10)]
    between(visits)
    return over + visits.observe((), len(frames) / 10 + 4)


def outcomes(visits):
    return sorted(visit.member.name if visit.member else visit.reason or visit.outcome for visit in visits)


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        ([(1, person(1, seen(1, ADA))), (20, person(1)), (1, person(1, seen(2, ADA)))], ["ada"]),
        ([(1, person(1, seen(1, ADA))), (2,), (0.5, person(2, seen(2))), (1, person(2, seen(2, ADA)))], ["ada"]),
        ([(1, person(1, seen(1, ADA))), (1,), (2, person(2))], ["ada", "no face seen"]),
        ([(1, person(1, seen(1, ADA))), (1, person(1, seen(1, BEN)))], ["ada", "ben"]),
        ([(1, person(1, seen(1, ADA))), (1, person(1, STRANGER))], ["ada", "stranger"]),
        ([(0.2, person(1, STRANGER)), (1, person(1, seen(1, ADA)))], ["ada"]),
        ([(0.2, person(1, STRANGER))], ["stranger"]),
        ([(9, person(1, reason=Reason.TOO_FAR)), (2, person(1, reason=Reason.TOO_COVERED))], ["too covered"]),
        ([(2, person(1, reason=Reason.TOO_FAR)), (1,), (2, person(2, reason=Reason.TOO_FAR))], ["too far"]),
        ([(2, person(1, seen(1)))], ["no clear match"]),
        ([(0.3, person(1, seen(1)))], ["too brief"]),
        ([(1, person(1, seen(1, ADA)), person(2)), (2, person(1), person(2, seen(2, ADA)))], ["ada", "no face seen"]),
    ],
)
def test_outcomes_and_reasons(periods, expected):
    assert outcomes(play(*periods)) == expected


def test_an_unnamed_visit_keeps_its_length_nearest_distance_closest_member_and_tracks():
    [visit] = play((1, person(1, replace(seen(4), best=BEN), z=0.8)), (1, person(1, seen(5), z=0.9)))
    assert (visit.nearest_m, visit.closest, visit.tracks) == (0.8, BEN, (4, 5))
    assert visit.end - visit.start == pytest.approx(1.9, abs=1e-3)


@pytest.mark.parametrize(
    ("start", "end", "ways"),
    [
        ((-1, 2), (1, 2), ("left", "right")),
        ((0, 4), (0.1, 0.6), ("away", "near")),
        ((0, 2), (0.05, 2), (None, None)),
    ],
)
def test_directions(start, end, ways):
    [visit] = play(*((0.1, person(1, x=x, z=z)) for x, z in np.linspace(start, end, 30)))
    assert (visit.came_from, visit.went_to) == ways


def crossing(faces, mixed_up=(), crowded_at=()):
    """One person walks from left to right in 30 frames, with a face in those that `faces` lists."""
    for n, x in enumerate(np.linspace(-1, 1, 30)):
        place = Place((x, 0.0, 1.4), 0, crowded=n in crowded_at)
        yield 0.1, replace(person(1, faces.get(n)), origin=place, place=place, mixed_up=n in mixed_up)


@pytest.mark.parametrize(
    ("periods", "ways"),
    [
        (crossing({10: seen(1, ADA)}, mixed_up=range(5, 11)), (None, "right")),
        (crossing({10: seen(1, ADA)}, mixed_up=range(15, 30)), ("left", None)),
        (crossing({10: seen(1, ADA), 20: seen(2, ADA)}, mixed_up=range(15, 21)), ("left", "right")),
        (crossing({10: seen(1, ADA), 20: seen(2, BEN)}), ("left", None)),
        (crossing({10: seen(1, ADA)}, crowded_at=[0]), (None, "right")),
        (crossing({10: seen(1, ADA)}, crowded_at=[28, 29]), ("left", None)),
    ],
)
def test_a_direction_that_may_be_another_persons_is_null(periods, ways):
    [visit] = [visit for visit in play(*periods) if visit.member == ADA]
    assert (visit.came_from, visit.went_to) == ways


def test_a_visit_takes_the_way_out_that_a_later_hypothesis_gives_it():
    walk = [(0.1, person(1, x=x, z=2.0)) for x in np.linspace(0, 0.6, 20)]
    [visit] = play(*walk, (0.1, replace(person(1, x=-1.0, z=2.0, side=-1), unseen_s=0.6)))
    assert visit.went_to == "left"


def test_a_named_visit_goes_on_when_its_own_head_counts_again():
    assert outcomes(play((1, person(1, seen(1, ADA))), (2,), (1, person(1, x=1.0)))) == ["ada"]


def test_an_open_visit_takes_a_new_name_and_forgets_the_removed():
    people = person(1, seen(1, ADA)), person(2, seen(2, BEN)), person(3, replace(seen(3), best=BEN))
    visits = play((2, *people), between=lambda visits: visits.keep([Member(ADA.id, "adele")]))
    assert outcomes(visits) == ["adele", "no clear match"]
    assert not any(visit.closest for visit in visits)


@given(
    st.lists(
        st.tuples(st.sampled_from([0.1, 0.7, 4]), st.permutations([seen(1, ADA), STRANGER, None]), st.integers(0, 3))
    )
)
def test_whoever_was_named_has_a_visit_and_nobody_else(history):
    periods = [
        (seconds, *(person(n + 1, face) for n, face in enumerate(faces[:count]))) for seconds, faces, count in history
    ]
    named = {o.sighting.person for _, *occupants in periods for o in occupants if o.sighting} - {None}
    visits = play(*periods)
    assert {visit.member for visit in visits} - {None} == named
    assert all((visit.reason is not None) == (visit.outcome == "unsure") for visit in visits)


@pytest.mark.parametrize("verdict", [seen(1, ADA), STRANGER])
def test_a_carried_verdict_prolongs_presence_but_never_begins_it(verdict):
    presence, turned = Presence(3.0), [person(1, carried=verdict)]
    assert presence.observe((), 0, turned) == []
    assert len([*presence.observe([verdict], 1), *presence.observe([verdict], 2)]) == 1
    assert not any(presence.observe((), now, turned) for now in range(3, 20))
    assert [change.type for change in presence.observe((), 22.1)] == ["left"]


def test_the_daemon_counts_people_and_reports_their_visit(hall, broker):
    heard, _, _ = hall.start_with_ada(broker, hold_s=1)
    there = state(heard, "ada", occupancy=1)
    hall.show("nobody")
    state(heard, occupancy=0, after=there)
    visit = heard.wait(VISIT).json
    assert " ".join(visit) == "id start end outcome person person_id reason nearest_m came_from went_to"
    assert (visit["outcome"], visit["person"], visit["reason"]) == ("named", "ada", None)
    assert visit["person_id"] == event(heard, "left", "ada").json["person_id"]
    assert VISIT not in broker.retained()


def test_an_acl_that_forbids_visits_costs_no_event(demo, household, tmp_path):
    with Mosquitto(tmp_path, acl=f"topic readwrite #\ntopic deny {VISIT}\n") as broker, broker.listen() as heard:
        with Daemon(broker, "--source", demo / "people", "--gallery", household, "--loop"):
            denied = heard.wait("depthid/hall/health", lambda message: VISIT in str(message.json["problems"]))
            event(heard, "left", "cy", after=denied)
        assert story(heard.on(EVENT))[:6] == [
            (k, name) for name in ("ada", "ben", "cy") for k in ("identified", "left")
        ]
        assert heard.on(MISSED) == heard.on(VISIT) == []
