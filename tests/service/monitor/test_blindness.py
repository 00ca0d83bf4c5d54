import itertools
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pytest

from depthid.sensors.frame import FRAME_INTERVAL, linear_metres
from depthid.sensors.sources import open_clips
from depthid.service.monitor import blindness
from depthid.service.monitor.blindness import COVERED, FROZEN, WRONG_SIZE, BlindnessDetector
from depthid.vision.face_detector import FaceDetector


class Inline(Executor):
    """Runs a trial at once, and gives it a fixed cost, so that the machine's speed plays no part."""

    calls = 0

    def submit(self, function, *arguments):
        self.calls += 1
        future = Future()
        future.set_result((function(*arguments)[0], 0.1))
        return future


class Scene:
    def __init__(self, models):
        self.executor, self.now = Inline(), 0.0
        self.detector = BlindnessDetector(models.vision, 0, self.executor)
        self._detector = FaceDetector(models.vision)

    def play(self, frames, seconds):
        """Every problem that came up meanwhile."""
        shown = itertools.cycle([(frame, self._detector.search(frame)) for frame in frames])
        problems = set()
        for frame, faces in itertools.islice(shown, round(seconds / FRAME_INTERVAL)):
            self.now += FRAME_INTERVAL
            self.detector.observe(frame, faces, self.now)
            problems.add(self.problem)
        return problems - {None}

    @property
    def problem(self):
        return self.detector.problem(self.now)


@pytest.fixture
def scene(models, monkeypatch):
    monkeypatch.setattr(blindness, "YIELD_S", 0)
    return Scene(models)


def read(folder):
    return list(open_clips(folder)[0].frames())


@pytest.fixture(scope="module")
def turn(shared):
    return read(shared / "data/turn")


@pytest.fixture(scope="module")
def facing(turn):
    return turn[92:] + turn[:9]


def flickering(frame):
    noise = np.random.default_rng(0).integers
    return [replace(frame, values=frame.values + (frame.values > 0) * noise(0, 9, (480, 640), "u2")) for _ in range(4)]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda frame: frame.turned(180), "rotation = 180"),
        (lambda frame: frame.turned(90), "rotation = 270"),
        (lambda frame: replace(frame, values=frame.values * 5), "depth_unit_m = 0.0002"),
        (lambda frame: replace(frame, metres=linear_metres(0.0002)), "depth_unit_m = 0.001"),
        (lambda frame: replace(frame, values=frame.values.byteswap()), "byte order"),
    ],
)
def test_a_mistake_is_named_outlasts_the_visit_and_clears_when_corrected(scene, turn, facing, spoil, words):
    scene.play([spoil(frame) for frame in facing], 5)
    assert words in scene.problem
    scene.play([spoil(frame) for frame in turn[30:60:4]], 3)
    assert words in scene.problem
    scene.play(facing, 1)
    assert scene.problem is None


def test_a_mistake_is_named_from_someone_who_stands_still(scene, turn):
    scene.play(flickering(turn[50].turned(180)), 10)
    scene.play(flickering(turn[0].turned(180)), 5)
    assert "rotation = 180" in scene.problem


def test_raw_values_are_named_while_faces_are_found(scene, desk, facing):
    scene.play([replace(frame, metres=linear_metres(0.001)) for frame in read(desk)[::3]], 12)
    assert "raw 11-bit" in scene.problem
    scene.play(facing, 1)
    assert scene.problem is None


def test_faces_of_a_wrong_size_point_to_the_camera_file(scene, facing):
    camera = replace(facing[0].camera, fx=420, fy=420)  # a fifth too short
    scene.play([replace(frame, camera=camera) for frame in facing], 8)
    assert scene.problem == WRONG_SIZE
    scene.play(facing, 5)
    assert scene.problem is None


def test_things_that_move_and_show_no_face_are_no_problem(scene, shared, turn):
    for frames in (turn[25:75], read(shared / "data/no-faces"), read(shared / "data/room")[::2]):
        before = scene.executor.calls
        assert not scene.play(frames, 15)
        assert scene.executor.calls > before


def test_a_still_room_is_searched_only_at_first_and_trials_take_a_bounded_share_of_the_time(scene, turn, monkeypatch):
    assert not scene.play(flickering(turn[50]), 30)
    assert scene.executor.calls == blindness.TRIALS_PER_MOVE
    monkeypatch.setattr(blindness, "try_mistakes", lambda *_: None)
    scene.play(turn[25:75:7], 1000)
    assert blindness.FIRST_TRIALS < scene.executor.calls <= blindness.FIRST_TRIALS + 0.01 * 1000 / 0.1


def test_someone_who_lies_down_after_upright_faces_is_no_mistake(scene, facing):
    scene.play(facing, 1)
    assert not scene.play([frame.turned(90) for frame in facing], 10)
    scene.now += 60  # unplugged, and mounted anew
    scene.play([frame.turned(90) for frame in facing], 5)
    assert "rotation = 270" in scene.problem


@pytest.mark.parametrize("problem", [COVERED, FROZEN], ids=["covered", "frozen"])
def test_a_covered_lens_or_frozen_stream_is_named_once_it_lasts(scene, turn, problem):
    still = replace(turn[0], values=turn[0].values * (problem == FROZEN))
    assert not scene.play([still], 9)
    assert scene.play([still], 2) == {problem}
    scene.play(turn[:5], 1)
    assert not scene.play(turn[:5], 15)
    assert scene.detector.valid_pixels == pytest.approx(np.mean(turn[0].values > 0), abs=0.02)
