import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from depthid.sensors.frame import Frame, Intrinsics, linear_metres
from depthid.service.capture import CaptureThread, StreamMark
from depthid.service.timings import Timings
from tests.broker import TIMEOUT_S, until

PIXEL = Frame(np.zeros((1, 1), np.uint16), linear_metres(0.001), Intrinsics(1, 1, 0, 0))


class Numbered:
    name = "numbered"

    def __init__(self, count, *, live):
        self.count, self.live = count, live
        self.sent, self.released = threading.Event(), threading.Event()

    def frames(self):
        for number in range(self.count):
            yield replace(PIXEL, time=number / 100, name=str(number))
        self.sent.set()
        if self.live:
            self.released.wait(TIMEOUT_S)


def taken(capture, count):
    items = []
    while len(items) < count:
        if item := capture.take(TIMEOUT_S):
            items.append(item)
    return [item if isinstance(item, StreamMark) else item.name for item, _ in items], [at for _, at in items]


def test_the_newest_live_frame_wins():
    sensor = Numbered(100, live=True)
    capture = CaptureThread([sensor])
    capture.start()
    assert sensor.sent.wait(TIMEOUT_S)
    assert taken(capture, 1)[0] == ["99"]
    assert capture.take(0) is None
    capture.close()
    sensor.released.set()
    assert capture.join(TIMEOUT_S)


def test_recordings_play_whole_at_their_own_pace_with_a_break_between():
    capture = CaptureThread([Numbered(10, live=False), Numbered(1, live=False)])
    capture.start()
    items, times = taken(capture, 14)
    assert items == [*"0123456789", StreamMark.BREAK, "0", StreamMark.BREAK, StreamMark.END]
    assert times[10] - times[0] > 0.05


def test_a_failing_sensor_is_retried_at_doubling_intervals_up_to_a_limit():
    opened = []
    sensor = SimpleNamespace(live=True, frames=lambda: opened.append(time.monotonic()) or 1 / 0)
    capture = CaptureThread([sensor], timings=Timings(first_sensor_retry_s=0.02, last_sensor_retry_s=0.08))
    capture.start()
    until(lambda: len(opened) > 8)
    capture.close()
    waits = np.diff(opened[:9])
    assert all(waits >= [0.02, 0.04, *[0.08] * 6])
    assert waits[-1] < 2  # it would be 2.56 s without the limit


def test_a_loop_starts_again_after_a_break():
    capture = CaptureThread([Numbered(2, live=False)], loop=True)
    capture.start()
    assert taken(capture, 6)[0] == ["0", "1", StreamMark.BREAK] * 2
    capture.close()
    assert capture.join(TIMEOUT_S)
