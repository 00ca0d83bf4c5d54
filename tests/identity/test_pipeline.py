from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.identity.encode import Encoder
from depthid.identity.people import Member, Person, Roster
from depthid.identity.pipeline import Recogniser
from depthid.identity.track import Tracker
from depthid.vision.face import Pose, Reason


@pytest.fixture(scope="module")
def views(models, faces):
    return {name: tuple(map(Encoder(models).view, own[::2])) for name, own in faces.items()}


@pytest.fixture(scope="module")
def seen(faces):
    """Frames that were not enrolled, all in one place, so that only the face can tell people apart."""
    return {name: [at(face, 0) for face in own[1::2]] for name, own in faces.items()}


@pytest.fixture(scope="module")
def home(views):
    return roster(ada=views["ada"], ben=views["ben"])


def roster(never=(), **views):
    return Roster.of(
        [Person(Member(f"{n:x}", name, name in never), own) for n, (name, own) in enumerate(views.items())]
    )


def at(face, x):
    return replace(face, pose=Pose.from_angles(np.array([x, 0, 0.8]), *face.pose.angles()))


def play(pipeline, frames_faces, start=0.0):
    return [pipeline.recognise(faces, start + number / 30) for number, faces in enumerate(frames_faces)]


def alone(models, roster, faces):
    return [sightings[0] for sightings in play(Recogniser(models, roster), [[face] for face in faces])]


def names(sightings):
    return [sighting.person and sighting.person.name for sighting in sightings]


def test_a_member_is_named_soon_but_never_from_one_frame(models, home, seen):
    sightings = alone(models, home, seen["ada"])
    assert sightings[0].best.name == "ada"
    assert sightings[0].person is None
    assert set(names(sightings[4:])) == {"ada"}
    assert sightings[-1].confidence > 0.999
    assert not any(sighting.stranger for sighting in sightings)


@pytest.mark.parametrize("enrolled", [True, False])
def test_a_stranger_is_one_after_a_while(models, home, seen, enrolled):
    sightings = alone(models, home if enrolled else Roster.of(), seen["stranger"] * 3)
    assert set(names(sightings)) == {None}
    assert (sightings[0].stranger, sightings[-1].stranger) == (False, True)


@given(st.lists(st.tuples(st.sampled_from(["ada", "ben", "cy", "stranger", None]), st.integers(1, 7)), max_size=7))
def test_no_frame_bears_anothers_name_however_people_change_places(models, home, seen, turns):
    truth = [(who, number) for who, count in turns for number in range(count)]
    played = play(Recogniser(models, home), [[seen[who][number]] if who else [] for who, number in truth])
    for (who, number), sightings in zip(truth, played, strict=True):
        assert set(names(sightings)) <= {who, None}
        if who in ("ada", "ben") and number == 6:
            assert names(sightings) == [who]


def test_people_who_cross_keep_their_own_names(models, home, seen):
    path = np.linspace(-0.3, 0.3, 20)
    frames_faces = [[at(seen["ada"][n % 10], x), at(seen["ben"][n % 10], -x)] for n, x in enumerate(path)]
    played = [names(sightings) for sightings in play(Recogniser(models, home), frames_faces)]
    assert all(first in ("ada", None) and second in ("ben", None) for first, second in played)
    assert played[5] == played[-1] == ["ada", "ben"]


def test_two_faces_in_view_never_share_a_name(models, home, seen):
    last = play(Recogniser(models, home), [[at(face, -0.2), at(face, 0.2)] for face in seen["ada"]])[-1]
    assert [(sighting.person, sighting.stranger) for sighting in last] == [(None, False)] * 2


@given(st.lists(st.sampled_from([(-0.2,), (0.2,), (-0.2, 0.2)]), max_size=40))
def test_a_shared_name_goes_to_neither_while_the_other_is_hidden(models, home, seen, visible):
    places = [(-0.2, 0.2)] * 5 + visible
    played = play(Recogniser(models, home), [[at(seen["ada"][n % 10], x) for x in xs] for n, xs in enumerate(places)])
    assert {name for sightings in played for name in names(sightings)} == {None}


def test_a_name_is_not_earned_in_the_frame_that_its_bearer_misses(models, home, seen):
    own = seen["ada"]
    frames_faces = [*([at(face, -0.2)] for face in own[:6]), [at(own[6], -0.2), at(own[0], 0.2)]]
    played = play(Recogniser(models, home), [*frames_faces, *([at(face, 0.2)] for face in own)])
    assert names(played[6]) == ["ada", None]
    assert {names(sightings)[0] for sightings in played[7:]} == {None}


@given(
    st.permutations(["ada", "ben", "stranger"]),
    st.lists(st.tuples(st.integers(1, 9), st.integers(0, 3)), min_size=1, max_size=4),
)
def test_tracks_that_swap_give_no_wrong_name_and_call_no_member_a_stranger(models, home, seen, cast, spells):
    """Two people trade places again and again, and one of them is hidden for some frames each time."""
    pair, truth = cast[:2], []
    for together, hidden in spells:
        truth += [tuple(pair)] * together + [tuple(pair[:1])] * hidden
        pair.reverse()
    frames_faces = [
        [at(seen[who][n % 10], x) for who, x in zip(both, (-0.08, 0.08), strict=False)] for n, both in enumerate(truth)
    ]
    for both, sightings in zip(truth, play(Recogniser(models, home), frames_faces), strict=True):
        for who, name, sighting in zip(both, names(sightings), sightings, strict=True):
            assert name in (who, None)
            assert who == "stranger" or not sighting.stranger


def test_after_an_occlusion_the_name_is_earned_again(models, home, seen):
    own = [[face] for face in seen["ada"]]
    played = play(Recogniser(models, home), [*own, *[[]] * 5, *own])
    assert [names(played[frame]) for frame in (9, 15, -1)] == [["ada"], [None], ["ada"]]
    assert played[9][0].track == played[-1][0].track


def test_enrolled_look_alikes_give_a_reason_and_no_name(models, views, seen):
    sightings = alone(models, roster(ada=views["ada"][::2], twin=views["ada"][1::2]), seen["ada"])
    assert set(names(sightings)) == {None}
    assert (sightings[-1].reason, sightings[-1].stranger) == (Reason.LOOK_ALIKES, False)


def test_someone_never_to_be_named_is_a_stranger(models, views, seen):
    sightings = alone(models, roster(ada=views["ada"], ben=views["ben"], never=["ben"]), seen["ben"])
    assert set(names(sightings)) == {None}
    assert (sightings[-1].stranger, sightings[-1].confidence) == (True, 0)


@pytest.mark.parametrize("who", ["ada", "stranger"])
def test_a_flawed_face_gets_its_reason_and_no_verdict(models, home, seen, who):
    sightings = alone(models, home, [replace(face, flaw=Reason.TOO_COVERED) for face in seen[who] * 3])
    assert {(s.person, s.stranger, s.reason) for s in sightings} == {(None, False, Reason.TOO_COVERED)}


def test_a_new_roster_clears_every_name(models, home, views, seen):
    pipeline, own = Recogniser(models, home), [[face] for face in seen["ada"]]
    assert names(play(pipeline, own)[-1]) == ["ada"]
    pipeline.use(roster(cy=views["cy"], ben=views["ben"]))
    assert {names(sightings)[0] for sightings in play(pipeline, own, start=1 / 3)} == {None}


def test_a_new_roster_is_shown_no_surface_from_before_it(models, home, seen):
    pipeline, own = Recogniser(models, Roster.of()), [[face] for face in seen["ada"]]
    play(pipeline, own)
    pipeline.use(home)
    kept, fresh = (play(each, own[:3], start=1 / 3) for each in (pipeline, Recogniser(models, home)))
    assert [s.confidence for [s] in kept] == [s.confidence for [s] in fresh]


def test_no_track_outlives_a_reset(models, home, seen):
    pipeline, own = Recogniser(models, home), [[face] for face in seen["ada"]]
    [before] = play(pipeline, own)[-1]
    pipeline.reset()
    [after] = play(pipeline, own, start=1 / 3)[0]
    assert after.track != before.track
    assert after.person is None


def test_skip_best_spares_the_gallery_and_changes_no_decision(models, home, seen):
    frames_faces = [[face] for face in seen["ada"] * 2 + seen["stranger"] + seen["ben"]]
    full, skip_best = (
        [s for [s] in play(Recogniser(models, home, skip_best=on), frames_faces)] for on in (False, True)
    )
    assert [replace(s, best=None) for s in full] == [replace(s, best=None) for s in skip_best]
    assert all(sighting.best for sighting in full)
    assert sum(sighting.best is None for sighting in skip_best) > 10


def test_a_stranger_who_stays_is_encoded_less_often_and_a_member_in_their_place_is_named_as_soon(
    models, home, seen, monkeypatch
):
    encoded, probe = [], Encoder.probe
    monkeypatch.setattr(Encoder, "probe", lambda *args, **more: encoded.append(1) or probe(*args, **more))
    stay, then = [[seen["stranger"][0]]] * 65, [[face] for face in seen["ada"]]
    full, resting = (Recogniser(models, home, skip_best=on) for on in (False, True))
    expected = [replace(s, best=None) for [s] in play(full, stay + then)]
    played = play(resting, stay[:49])
    encoded.clear()
    played += [resting.recognise(faces, number / 30) for number, faces in enumerate(stay) if number >= 49]
    assert 4 <= len(encoded) <= 8  # every fourth frame, and now and then the fused surface
    played += [resting.recognise(faces, number / 30) for number, faces in enumerate(then, len(stay))]
    assert [replace(s, best=None) for [s] in played] == expected
    assert all(sighting.stranger for sighting in expected[10:65])
    assert not any(sighting.stranger for sighting in expected[65:])
    assert names(expected[65:]) == names(alone(models, home, seen["ada"]))


def test_a_settled_surface_is_encoded_again_only_once_it_has_changed(models, seen):
    tracker, still = Tracker(models), seen["ada"][0]
    changed = replace(still, surface=replace(still.surface, height=still.surface.height + np.float32(0.001)))
    fused = [tracker.observe([face], n / 30)[0].fused for n, face in enumerate([still] * 56 + [changed] * 8)]
    assert fused[30] is not fused[31] is fused[55]
    assert fused[63] is not fused[55]
