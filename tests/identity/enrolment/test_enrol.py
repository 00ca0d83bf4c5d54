from contextlib import nullcontext
from dataclasses import replace

import pytest

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import NO_FACE, TWO_FACES, UNLIKE_THE_REST, ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest, enrol, enrol_all
from depthid.identity.enrolment.errors import KnownFaceError, RefusalsError, WrongFaceError, WrongSizeError
from depthid.identity.enrolment.same_face import FaceComparer
from depthid.identity.people import MAX_VIEWS
from depthid.vision.face import Reason


def watched(models, frames_faces):
    collector = ViewCollector(models)
    for faces in frames_faces:
        collector.add(faces)
    return collector


@pytest.fixture(scope="module")
def views(models, faces):
    return {name: watched(models, [[face] for face in own]).views() for name, own in faces.items()}


@pytest.fixture
def people(models, views):
    return [enrol(models, [], name, views[name]) for name in ("ada", "ben")]


def test_one_frame_is_enough(models, faces):
    assert len(watched(models, [faces["ada"][:1]]).views()) == 1


def test_a_long_stillness_does_not_crowd_out_a_short_turn(models, faces):
    own = faces["ada"]
    views = watched(models, [[face] for face in own + own[:1] * 200]).views()
    assert len(views) == MAX_VIEWS
    assert len({round(view.yaw, 3) for view in views}) == MAX_VIEWS


def test_it_says_what_it_left_out(models, faces):
    ada, ben = faces["ada"], faces["ben"]
    unusable = [[], [], [ada[0], ben[0]], [replace(ada[0], flaw=Reason.TOO_FAR)], *([face] for face in ben[:3])]
    collector = watched(models, [*([face] for face in ada[:12]), *unusable])
    assert {view.yaw for view in collector.views()} == {face.pose.angles()[0] for face in ada[:12]}
    assert collector.left_out == {NO_FACE: 2, TWO_FACES: 1, "too far": 1, UNLIKE_THE_REST: 3}
    assert collector.summary().startswith("left out 7 of 19 frames")


def test_two_people_in_turn_are_refused(models, faces):
    with pytest.raises(DepthidError, match="more than one person"):
        watched(models, [[face] for face in faces["ada"] + faces["ben"]]).views()


def test_enrolling_again_keeps_new_views_and_old(models, people, faces):
    shifted = [replace(face, surface=replace(face.surface, height=face.surface.height + 2e-4)) for face in faces["ada"]]
    new = [replace(view, sensor="new") for view in watched(models, [[face] for face in shifted]).views()]
    for offered, kept in ((new, MAX_VIEWS // 2), (new[:1], 1)):
        again = enrol(models, people, "ADA", offered)
        assert again.member == people[0].member
        assert (len(again.views), sum(view.sensor == "new" for view in again.views)) == (MAX_VIEWS, kept)
    replaced = enrol(models, people, "ada", new[:2], replace=True).views
    assert [view.surface for view in replaced] == [view.surface for view in new[:2]]


@pytest.mark.parametrize(
    ("name", "face", "message"),
    [
        ("ada", "cy", 'not the face enrolled as "ada"'),
        ("ada", "ben", "enrolled as"),
        ("dee", "ben", 'already enrolled as "ben"'),
    ],
)
def test_a_face_that_does_not_fit_its_name_needs_force(models, people, views, name, face, message):
    with pytest.raises(DepthidError, match=message):
        enrol(models, people, name, views[face])
    assert enrol(models, people, name, views[face], force=True).member.name == name


def test_a_look_alike_needs_no_force_and_stays_unnamed(models, people, views):
    twin = enrol(models, people, "twin", views["ben"], never_name=True)
    assert enrol(models, [twin], "twin", views["ben"], replace=True).member.never_name


def test_refusals_carry_the_names(models, people, views):
    offers = [("ada", "ben"), ("ben", "ben"), ("dee", "ada"), ("BEN", "ben")]
    with pytest.raises(RefusalsError) as error:
        enrol_all(models, people, [EnrolmentRequest(name, views[face]) for name, face in offers])
    refusals = error.value.refusals
    assert list(refusals) == [0, 2, 3]
    assert (type(refusals[0]), refusals[0].name, refusals[0].known_as) == (WrongFaceError, "ada", "ben")
    assert (type(refusals[2]), refusals[2].name, refusals[2].known_as) == (KnownFaceError, "dee", "ada")
    assert "given twice" in str(refusals[3])


@pytest.mark.parametrize(("flawed", "refused"), [(2, False), (10, True), (20, True)])
def test_a_face_that_is_often_of_impossible_size_is_not_enrolled_from_its_other_frames(models, faces, flawed, refused):
    own = [replace(face, flaw=Reason.WRONG_SIZE) if n < flawed else face for n, face in enumerate(faces["ada"])]
    with pytest.raises(WrongSizeError, match="camera file") if refused else nullcontext():
        assert len(watched(models, [[face] for face in own]).views()) == MAX_VIEWS


def test_many_requests_cost_a_few_comparisons_each(models, views, monkeypatch):
    compared = []
    monkeypatch.setattr(FaceComparer, "margin", lambda *pair: compared.append(pair) or -1.0)
    assert len(enrol_all(models, [], [EnrolmentRequest(str(n), views["ada"][:1]) for n in range(300)])) == 300
    assert 300 <= len(compared) <= 3 * 300
