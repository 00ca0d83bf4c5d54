import threading

import numpy as np

from depthid.sensors.frame import Camera, Frame, linear_metres
from depthid.service.feed import Feed, Mark
from tests.broker import PATIENCE_S


class Numbered:
    name = "numbered"

    def __init__(self, count, *, live):
        self.count, self.live = count, live
        self.sent, self.released = threading.Event(), threading.Event()

    def frames(self):
        for number in range(self.count):
            yield Frame(
                np.zeros((1, 1), np.uint16), linear_metres(0.001), Camera(1, 1, 0, 0), number / 100, str(number)
            )
        self.sent.set()
        if self.live:
            self.released.wait(PATIENCE_S)


def taken(feed, count):
    items = []
    while len(items) < count:
        if handed := feed.take(PATIENCE_S):
            items.append(handed)
    return [item if isinstance(item, Mark) else item.name for item, _ in items], [time for _, time in items]


def test_the_newest_live_frame_wins():
    sensor = Numbered(100, live=True)
    feed = Feed([sensor])
    feed.start()
    assert sensor.sent.wait(PATIENCE_S)
    assert taken(feed, 1)[0] == ["99"]
    assert feed.take(0) is None
    feed.close()
    sensor.released.set()
    assert feed.join(PATIENCE_S)


def test_recordings_play_whole_at_their_own_pace_with_a_break_between():
    feed = Feed([Numbered(10, live=False), Numbered(1, live=False)])
    feed.start()
    items, times = taken(feed, 14)
    assert items == [*"0123456789", Mark.BREAK, "0", Mark.BREAK, Mark.END]
    assert times[10] - times[0] > 0.05


def test_a_loop_starts_again_after_a_break():
    feed = Feed([Numbered(2, live=False)], loop=True)
    feed.start()
    assert taken(feed, 6)[0] == ["0", "1", Mark.BREAK] * 2
    feed.close()
    assert feed.join(PATIENCE_S)
