"""A stream as the daemon's live sensor."""

import os
import signal
import subprocess
import sys

import pytest

from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips
from depthid.service.capture import CaptureThread, StreamMark
from depthid.service.mqtt.payloads import SensorState
from depthid.service.timings import Timings
from tests.broker import TIMEOUT_S, Daemon, until
from tests.sensors.streams import ffmpeg, flat
from tests.service.expect import event, health


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "frames")
    return tmp_path / "frames"


def started(pipe):
    capture = CaptureThread(open_clips(str(pipe), "kinect-v2"), timings=Timings(hung_s=0.4))
    capture.start()
    problem(capture, "no program is writing|stalled")
    return capture


@pytest.fixture
def capture(pipe):
    capture = started(pipe)
    yield capture
    capture.close()
    assert capture.join(TIMEOUT_S)


def problem(capture, words):
    until(lambda: any(each in (capture.problem or "") for each in words.split("|")))
    assert capture.state() is SensorState.ABSENT


def shown(capture):
    """The next frame's value."""
    while not isinstance(item := capture.take(TIMEOUT_S)[0], Frame):
        pass
    return item.values[0, 0]


def test_the_newest_frame_wins(capture, pipe):
    with pipe.open("wb", buffering=0) as writer:
        writer.write(b"".join(flat(value) for value in range(500, 600)))
        until(lambda: "stalled" in (capture.problem or "") and capture._queue)
        assert shown(capture) == 599


def test_writers_come_go_stall_and_die_and_none_of_it_is_a_hang(capture, pipe):
    with pipe.open("wb", buffering=0) as writer:
        writer.write(flat(700))
        assert shown(capture) == 700
        writer.write(flat(750)[:30])
        problem(capture, "stalled")
        assert capture.take(0)[0] is StreamMark.BREAK
    problem(capture, "no program is writing")
    pipe.write_bytes(flat(800))
    assert shown(capture) == 800


def test_frames_of_another_size_are_refused_until_the_first_size_is_back(capture, pipe):
    with pipe.open("wb", buffering=0) as writer:
        writer.write(flat(700))
        assert shown(capture) == 700
        writer.write(flat(750, (8, 12)))
        problem(capture, "changed from 6 x 4 to 12 x 8")
        writer.write(flat(800))
        assert shown(capture) == 800


def test_a_writer_whose_frames_are_too_long_gives_one_steady_problem_and_can_recover(capture, pipe):
    with pipe.open("wb", buffering=0) as writer:
        writer.write((flat(700) + b"\1" * 48) * 20)
        problem(capture, "two bytes a pixel")
        while capture.take(0):
            pass
        writer.write((flat(750) + b"\1" * 48) * 20 + flat(800) * 2)
        assert shown(capture) == 800


def test_a_pipe_that_is_made_again_is_found(capture, pipe):
    pipe.unlink()
    problem(capture, "cannot be read")
    os.mkfifo(pipe)
    pipe.write_bytes(flat(800))
    assert shown(capture) == 800


def test_the_writer_outlives_a_pause_and_new_settings_and_nothing_from_the_pause_is_seen(capture, pipe):
    with pipe.open("wb", buffering=0) as writer:
        capture.pause(True)
        until(lambda: capture.state() is SensorState.PAUSED)
        writer.write(flat(700) * 3 + b" " * (2 << 20))  # more than a pipe holds, so the frames have been read
        capture.pause(False)
        problem(capture, "stalled")
        writer.write(flat(800))
        assert shown(capture) == 800
        capture.close()
        assert capture.join(TIMEOUT_S)
        successor = started(pipe)
        writer.write(flat(900))
        assert shown(successor) == 900
        successor.close()


def test_the_daemon_names_whom_ffmpeg_shows_and_stops_while_the_writer_is_stuck(broker, demo, household, pipe):
    ada = demo / "people/ada"
    options = ("--source", pipe, "--camera", ada / "camera.toml", "--gallery", household)
    with broker.listen() as heard, Daemon(broker, *options) as daemon:
        with ffmpeg(ada, pipe, before=("-re", "-stream_loop", "-1")) as writer:
            try:
                event(heard, "identified", "ada")
                writer.send_signal(signal.SIGSTOP)
                assert "stalled" in " ".join(health(heard, sensor="absent").json["problems"])
                assert daemon.stop() == 0
            finally:
                writer.kill()
        assert "does not respond" not in daemon.log


def test_the_daemon_ends_with_its_standard_input(broker, tmp_path):
    command = [sys.executable, "-m", "depthid", "run", "--source", "-", "--camera", "kinect-v2", "--broker", broker.url]
    options = {"capture_output": True, "timeout": 60, "env": os.environ | {"XDG_STATE_HOME": str(tmp_path)}}
    assert subprocess.run(command, input=flat(700) * 3, **options).returncode == 0
    cut = subprocess.run(command, input=flat(700) + flat(700)[:-1], **options)
    assert (cut.returncode, b"cut short" in cut.stderr) == (1, True)
