from dataclasses import replace

import numpy as np
import pytest

from depthid.sensors.frame import linear_metres
from depthid.sensors.sources import open_clips
from depthid.vision.mistakes import Mistake, agreed, diagnose, try_mistakes


def read(folder):
    return list(open_clips(folder)[0].frames())


def with_values(frame, values):
    return replace(frame, values=np.ascontiguousarray(values))


def with_focal_length(frame, focal):
    return replace(frame, camera=replace(frame.camera, fx=focal, fy=focal))


@pytest.fixture(scope="module")
def turn(shared):
    return read(shared / "data/turn")


@pytest.mark.parametrize(
    ("spoil", "mistake", "words"),
    [
        (lambda f: f.turned(180), Mistake(rotation=180), "--rotation 180"),
        (lambda f: f.turned(90), Mistake(rotation=270), "rotation = 270"),
        (lambda f: f.turned(270), Mistake(rotation=90), "--rotation 90"),
        (lambda f: with_values(f, f.values * 5), Mistake(depth_unit_m=0.0002), "5,000 values a metre"),
        (lambda f: with_values(f, f.values * 8), Mistake(depth_unit_m=0.000125), "depth_unit_m = 0.000125"),
        (lambda f: with_values(f, f.values * 10), Mistake(depth_unit_m=0.0001), "depth_unit_m = 0.0001 "),
        (lambda f: replace(f, metres=linear_metres(0.0002)), Mistake(depth_unit_m=0.001), "depth_unit_m = 0.001"),
        (lambda f: with_focal_length(f, 365), Mistake(wrong_focal_length=True), "fx and fy"),
        (lambda f: with_focal_length(f, 1050), Mistake(wrong_focal_length=True), "fx and fy"),
        (lambda f: with_values(f, f.values.byteswap()), Mistake(swapped_bytes=True), "byte order"),
        (lambda f: with_values(f, f.values * 5).turned(180), Mistake(180, 0.0002), "--rotation 180"),
    ],
)
def test_each_mistake_is_named(models, turn, spoil, mistake, words):
    found = diagnose(models.vision, [spoil(frame) for frame in turn[:3]])
    assert found == mistake
    assert words in found.advice


def test_the_right_unit_is_advised_for_small_faces_too(models, shared):
    for person in sorted(shared.glob("data/faces/p*")):
        frames = [with_values(frame, frame.values * 5) for frame in read(person / "pose4")[:3]]
        assert "depth_unit_m = 0.0002 " in diagnose(models.vision, frames).advice, person.name


def test_a_rotation_that_is_set_without_need_is_named(models, turn):
    assert diagnose(models.vision, turn[:1], rotation=180) == Mistake(rotation=0)
    assert diagnose(models.vision, [turn[0].turned(180)], rotation=180) is None


@pytest.mark.parametrize("hole", [2047, 0])
def test_raw_values_are_named_although_they_give_a_face(models, desk, hole):
    frames = read(desk)[:3]
    assert diagnose(models.vision, frames) is None
    declared = [replace(frame, metres=linear_metres(0.001)) for frame in frames]
    declared = [with_values(f, np.where(f.values == 2047, np.uint16(hole), f.values)) for f in declared]
    assert diagnose(models.vision, declared) == Mistake(raw_values=True)


def test_no_single_frame_of_a_sound_recording_suggests_a_mistake(models, shared, turn):
    frames = [*turn[::4], *read(shared / "data/no-faces")[::2], *read(shared / "data/room")[::8]]
    frames += [read(pose)[0] for pose in sorted(shared.glob("data/faces/p*/pose4"))]
    assert {try_mistakes(models.vision, frame) for frame in frames} == {None, Mistake()}


def test_one_frame_is_not_enough_and_sound_frames_outvote_a_mistake():
    turned = Mistake(rotation=90)
    assert agreed([None, turned, None]) is None
    assert agreed([turned, None, turned]) == turned
    assert agreed([turned, turned, Mistake(), Mistake(), Mistake()]) is None
