from dataclasses import replace

import numpy as np
import pytest

from depthid.cli.progress import guided_views
from depthid.errors import DepthidError
from depthid.identity.enrolment.directions import DIRECTIONS
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.enrolment.guide import ARRIVAL_S, FRAMES_EACH, TURN_S, Guide, shortfall
from depthid.sensors.sources import open_clips
from depthid.vision.face import Pose, Reason
from tests.service.sightings import seen

TURN = {"front": (0, 0), "left": (20, 0), "right": (-20, 0), "up": (0, 15), "down": (0, -15)}


class Collector:
    """Stands in for a `ViewCollector`, so that poses can be made up. Its views are the faces that it took."""

    def __init__(self):
        self.faces = []

    def add(self, faces):
        if len(faces) != 1:
            return "two faces in view" if faces else "no face"
        return faces[0].flaw or self.faces.append(faces[0])

    def views(self):
        return tuple(self.faces)


def posing(direction="front", track=1, metres=0.7, flaw=None):
    pose = Pose.from_angles(np.array([0, 0, metres]), *TURN[direction], 0)
    return replace(seen(track), face=replace(seen(track).face, pose=pose, flaw=flaw))


def hold(guide, *sightings, now=0.0):
    for _ in range(FRAMES_EACH):
        guide.see(sightings, now)
    return guide.progress.hint


def test_it_asks_for_each_direction_in_turn_and_ends_when_all_are_covered():
    guide = Guide(Collector, 0)
    hints = [(hold(guide, posing(direction)), guide.over(1)) for direction in TURN]
    assert hints == [*((ask, False) for ask in list(DIRECTIONS.values())[1:]), ("done", True)]
    assert guide.progress.covered == tuple(TURN)


def test_someone_who_turns_to_their_left_looks_to_the_images_right():
    nose_points = -posing("left").face.pose.rotation[:, 2]
    assert nose_points[0] > 0.3


def test_hints_say_what_is_wrong():
    guide = Guide(Collector, 0)
    assert hold(guide, posing(flaw=Reason.TOO_FAR)) == hold(guide, posing(metres=1.3)) == "closer"
    assert hold(guide, posing(), posing(track=2)).startswith("two faces in view")


def test_someone_who_steps_in_afterwards_is_neither_mixed_in_nor_preferred():
    guide, first = Guide(Collector, 0), [posing("front"), posing("left")]
    for sighting in (*first, posing("right", track=2)):
        hold(guide, sighting)
    assert {id(face) for face in guide.views()} == {id(sighting.face) for sighting in first}


def test_the_clock_starts_with_the_first_usable_frame():
    guide = Guide(Collector, 0)
    hold(guide, posing(), now=25)
    assert (guide.over(25 + TURN_S - 1), guide.over(25 + TURN_S)) == (False, True)
    assert shortfall(guide.covered).startswith("Not seen: left, right, up, down")


def test_with_nobody_usable_it_ends_and_says_why():
    guide = Guide(Collector, 0)
    hold(guide, posing(flaw=Reason.TOO_COVERED))
    assert guide.over(ARRIVAL_S)
    with pytest.raises(DepthidError, match="too covered"):
        guide.views()


def test_a_guided_clip_gives_views_of_that_person(models, demo, capsys):
    views = guided_views(models, open_clips(demo / "people/ben")[0])
    assert "[x] front" in capsys.readouterr().err
    with pytest.raises(DepthidError, match="ben"):
        enrol(models, import_people(models, demo / "people", None, ()), "somebody new", views)
