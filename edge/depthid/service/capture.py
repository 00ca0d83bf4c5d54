"""The sensor's thread. It hands the frame loop the newest frame, and reopens a sensor that stops."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from enum import Enum, auto

from depthid.errors import DepthidError
from depthid.sensors.clip import Clip
from depthid.sensors.frame import FRAME_INTERVAL, Frame
from depthid.sensors.live import SILENCE_S, problems_of
from depthid.sensors.stream import Stream
from depthid.service.mqtt.payloads import SensorState
from depthid.service.stream_receiver import StreamReceiver
from depthid.service.timings import DEFAULT_TIMINGS, Timings

HUNG_OPENING_S = 20.0  # a RealSense can take 15 s to report that it is gone
STEADY_S = 10.0  # a stream that dies sooner does not reset the back-off
STREAM_POLL_S = 0.1  # how soon a silent stream notices a pause or the end of the daemon
MAX_LAG_S = 0.1  # a recording that falls further behind carries on from there, instead of racing to catch up

log = logging.getLogger(__name__)


class StreamMark(Enum):
    """A marker that the sensor's thread passes on in place of a frame."""

    BREAK = auto()  # the next frame, if any, does not continue the last
    END = auto()  # the recordings are over, or standard input has ended


class _InputEndedError(Exception):
    """Standard input has ended, and cannot be opened again."""


class CaptureThread:
    """Reads frames in a thread. Late live frames are dropped; a recording waits, so it always gives the same events."""

    def __init__(self, clips: Sequence[Clip], *, loop: bool = False, timings: Timings = DEFAULT_TIMINGS) -> None:
        self.problem: str | None = None  # why a live sensor is absent
        self.failure: Exception | None = None  # why the recordings or standard input ended early
        self._clips, self._timings = clips, timings
        self._repeats = loop or any(clip.live for clip in clips)
        self._state = SensorState.STARTING
        self._hung_at = math.inf
        self._paused = self._closed = False
        self._queue: deque[tuple[Frame | StreamMark, float]] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._thread = threading.Thread(target=self._run, name="sensor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def take(self, timeout_s: float) -> tuple[Frame | StreamMark, float] | None:
        """The next frame or mark, and when it arrived."""
        with self._changed:
            if not self._queue:
                self._changed.wait(timeout_s)
            self._changed.notify()
            return self._queue.popleft() if self._queue else None

    def state(self) -> SensorState:
        return SensorState.HUNG if time.monotonic() > self._hung_at else self._state

    def notices(self) -> list[str]:
        """What the driver finds wrong although it streams, such as a tilt that did nothing."""
        return problems_of(self._clips)

    def pause(self, paused: bool) -> None:
        """Paused, the device is closed. The state says so only once it is."""
        with self._changed:
            self._paused = paused
            if paused and not self._thread.is_alive():
                self._state = SensorState.PAUSED
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def join(self, timeout_s: float) -> bool:
        """False if the driver is stuck."""
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        delay = first_delay = self._timings.first_sensor_retry_s
        while self._wait_while_paused():
            began = time.monotonic()
            try:
                for clip in self._clips:
                    self._play(clip)
            except _InputEndedError:
                break
            except Exception as error:  # a driver may raise anything
                if not any(clip.live for clip in self._clips):
                    self.failure = error
                    break
                self._note_absence(error)
                delay = first_delay if time.monotonic() - began > STEADY_S else delay
                self._sleep(delay)
                delay = min(2 * delay, self._timings.last_sensor_retry_s)
            if not (self._repeats or self._paused):
                break
        self._put(StreamMark.END)

    def _wait_while_paused(self) -> bool:
        with self._changed:
            if self._paused:
                self._state, self.problem = SensorState.PAUSED, None
                self._changed.wait_for(lambda: self._closed or not self._paused)
                self._state = SensorState.STARTING
            return not self._closed

    def _play(self, clip: Clip) -> None:
        if self._interrupted():
            return
        try:
            if isinstance(clip, Stream):
                self._follow(clip)
                return
            self._hung_at = time.monotonic() + HUNG_OPENING_S if clip.live else math.inf
            with closing(clip.frames()) as frames:
                (self._capture if clip.live else self._replay)(frames)
        finally:
            self._hung_at = math.inf
            self._put(StreamMark.BREAK)

    def _follow(self, stream: Stream) -> None:
        """A writer may come and go. Waiting for one is never a hang, as restarting the daemon would not help."""
        receiver, silence_s = StreamReceiver.of(stream.name), min(SILENCE_S, self._timings.hung_s / 2)
        heard = time.monotonic()
        with receiver.listening():
            while not self._interrupted():
                try:
                    image, now = receiver.take(STREAM_POLL_S), time.monotonic()
                    if image is not None:
                        heard = now
                        self._put(stream.frame(image, now, stream.name))
                    elif now - heard > silence_s:
                        raise receiver.silence()
                except DepthidError as error:
                    if self._state is SensorState.STREAMING:
                        self._put(StreamMark.BREAK)
                    self._note_absence(error)
                except EOFError:
                    self.failure = receiver.fault
                    raise _InputEndedError from None

    def _capture(self, frames: Iterator[Frame]) -> None:
        for frame in frames:
            self._hung_at = time.monotonic() + self._timings.hung_s  # covers the next frame, and closing too
            if self._interrupted():
                return
            self._put(frame)
        raise DepthidError("The sensor stopped sending frames. Check its cable and power.")

    def _replay(self, frames: Iterator[Frame]) -> None:
        start = -math.inf
        for frame in frames:
            now = time.monotonic()
            if start + frame.time < now - MAX_LAG_S:
                start = now - frame.time
            self._sleep(start + frame.time - now)
            with self._changed:
                self._changed.wait_for(lambda: self._interrupted() or not self._queue)
            if self._interrupted():
                return
            self._put(frame)
        self._sleep(FRAME_INTERVAL)  # the last frame lasts as long as any

    def _put(self, item: Frame | StreamMark) -> None:
        if isinstance(item, Frame) and self._state is not SensorState.STREAMING:
            self._state, self.problem = SensorState.STREAMING, None
            log.info("The sensor is streaming, %d x %d.", *item.values.shape[::-1])
        with self._changed:
            last = self._queue[-1][0] if self._queue else None
            if last is item or (isinstance(last, Frame) and isinstance(item, Frame)):
                self._queue.pop()
            self._queue.append((item, time.monotonic()))
            self._changed.notify()

    def _note_absence(self, error: Exception) -> None:
        problem = str(error) if isinstance(error, DepthidError) else f"The sensor's driver failed: {error!r}."
        if problem != self.problem:
            log.warning("%s", problem)
        self._state, self.problem = SensorState.ABSENT, problem

    def _sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(self._interrupted, seconds)

    def _interrupted(self) -> bool:
        return self._paused or self._closed
