from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.identity.people import Member
from depthid.service.mqtt.payloads import State
from depthid.service.presence import Presence
from depthid.vision.face import Reason
from tests.service.sightings import ADA, BEN, CY, seen

HOLD_S = 3.0


def events_of(changes):
    return [(change.type.value, change.last_seen.member and change.last_seen.member.name) for change in changes]


def play(*periods, presence=None):
    """Each period is (seconds, *sightings), shown at ten frames a second."""
    presence = presence or Presence(HOLD_S)
    frames = [sightings for seconds, *sightings in periods for _ in range(round(10 * seconds))]
    return events_of([change for n, sightings in enumerate(frames) for change in presence.observe(sightings, n / 10)])


def test_a_visit_gives_one_identified_and_one_left_after_the_hold():
    assert play((2, seen(1, ADA)), (2.9,)) == [("identified", "ada")]
    assert play((2, seen(1, ADA)), (3.2,)) == [("identified", "ada"), ("left", "ada")]


def test_a_glance_away_does_not_flap_though_the_track_is_new_and_nameless_at_first():
    assert play((1, seen(1, ADA)), (2,), (0.5, seen(2)), (5, seen(2, ADA))) == [("identified", "ada")]


def test_a_return_after_the_hold_is_a_new_visit():
    events = play((1, seen(1, ADA)), (4,), (1, seen(2, ADA)))
    assert events == [("identified", "ada"), ("left", "ada"), ("identified", "ada")]


def test_an_undecided_or_unreadable_face_is_no_stranger():
    assert play((20, seen(1), seen(2, reason=Reason.TOO_FAR), seen(3, stranger=True, reason=Reason.TOO_COVERED))) == []


def test_a_brief_verdict_of_stranger_does_not_precede_a_name():
    assert play((0.3, seen(1, stranger=True)), (2, seen(1, ADA))) == [("identified", "ada")]
    assert play((0.3, seen(1, stranger=True)), (2, seen(1)), (1, seen(1, ADA))) == [("identified", "ada")]
    assert play((0.2, seen(1, stranger=True)), (0.1,), (2, seen(2, ADA))) == [("identified", "ada")]


def test_a_stranger_who_hurries_past_is_still_reported():
    assert play((0.1, seen(1, stranger=True)), (5,)) == [("unknown", None), ("left", None)]


def test_a_stranger_whose_track_keeps_breaking_is_one_visit():
    assert play(*((0.2, seen(track, stranger=True)) for track in range(30))) == [("unknown", None)]


def test_a_stranger_beside_a_member_and_another_stranger_all_count():
    presence = Presence(HOLD_S)
    play(
        (0.2, seen(2, stranger=True)),
        (1, seen(1, ADA), seen(2, stranger=True), seen(3, stranger=True)),
        presence=presence,
    )
    assert presence.state() == State(("ada",), 2)


def test_whoever_takes_a_members_place_does_not_keep_the_name_alive():
    assert play((1, seen(1, ADA)), (4, seen(1))) == [("identified", "ada"), ("left", "ada")]
    assert play((1, seen(1, ADA)), (4, seen(1, stranger=True)))[1:] == [("unknown", None), ("left", "ada")]


def test_a_stranger_who_is_then_named_stops_counting_at_once():
    events = play((1, seen(1, stranger=True)), (0.1, seen(1, BEN)))
    assert events == [("unknown", None), ("left", None), ("identified", "ben")]


def test_the_removed_and_the_renamed_leave_and_the_rest_stay():
    presence = Presence(HOLD_S)
    play((1, seen(1, ADA), seen(2, BEN), seen(3, CY)), presence=presence)
    assert events_of(presence.keep({ADA, Member(CY.id, "cyrus")})) == [("left", "ben"), ("left", "cy")]
    assert presence.state() == State(("ada",), 0)


verdicts = st.sampled_from([ADA, BEN, CY, "stranger", "stranger", None, Reason.TOO_TURNED])
moments = st.tuples(st.sampled_from([0.03, 0.3, 1.0, 4.0]), st.dictionaries(st.integers(1, 4), verdicts, max_size=3))


def sighting_of(track, verdict):
    person, reason = (verdict if isinstance(verdict, kind) else None for kind in (Member, Reason))
    return seen(track, person, stranger=verdict == "stranger", reason=reason)


@settings(max_examples=150)
@given(st.lists(moments, max_size=30))
def test_events_always_add_up_to_the_state(history):
    presence, now, last_named, open_visits, most_faces = Presence(HOLD_S), 0.0, {}, Counter(), 0

    def count(changes):
        for kind, name in events_of(changes):
            open_visits[name] += -1 if kind == "left" else 1
            assert open_visits[name] >= 0
            assert name is None or open_visits[name] <= 1

    for step, faces in history:
        now += step
        last_named |= {verdict.name: now for verdict in faces.values() if isinstance(verdict, Member)}
        most_faces = max(most_faces, len(faces) if "stranger" in faces.values() else 0)
        count(presence.observe([sighting_of(*face) for face in faces.items()], now))
        state = presence.state()
        assert set(state.people) == {name for name, time in last_named.items() if time >= now - HOLD_S}
        assert Counter([*state.people, *[None] * state.unknown]) == +open_visits
        assert state.unknown <= most_faces
    count(presence.end())
    assert not +open_visits
    assert presence.state() == State()
