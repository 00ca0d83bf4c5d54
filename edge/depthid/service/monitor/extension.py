"""Reports in `health` when the sensor can show nobody, and answers `look/get` with a sample of its frames."""

import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.capture import CaptureThread
from depthid.service.extension import ExtensionHost
from depthid.service.monitor.blindness import GAP_S, BlindnessDetector
from depthid.service.monitor.sample import SampleRequest, SensorSampler
from depthid.service.mqtt.connection import Message
from depthid.service.mqtt.payloads import SensorState
from depthid.service.mqtt.topics import topic
from depthid.service.timings import DEFAULT_TIMINGS, Timings

RECENT_TRACKS = 64  # far more than are ever in view at once
MAX_REQUEST_BYTES = 100

log = logging.getLogger(__name__)


class TrackCounter:
    """Counts each track once, in bounded memory."""

    def __init__(self) -> None:
        self.count = 0
        self._recent: deque[int] = deque(maxlen=RECENT_TRACKS)

    def add(self, track: int) -> None:
        if track not in self._recent:
            self._recent.appendleft(track)
            self.count += 1


class SensorMonitor:
    """An extension that counts faces, says why none can be found, and samples frames for `doctor --look`."""

    def __init__(self, host: ExtensionHost, capture: CaptureThread, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._host, self._capture = host, capture
        self._worker = ThreadPoolExecutor(1, "monitor")
        self._blindness = BlindnessDetector(host.models.vision, host.rotation, self._worker, timings)
        self._seen, self._named = TrackCounter(), TrackCounter()
        self._logged: str | None = None
        self._sample_until = 0.0
        self._sampler: SensorSampler | None = None
        self._answering = False
        host.subscribe(topic(host.device, "look", "get"), self._receive)

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        now, faces = time.monotonic(), [sighting.face for sighting in sightings]
        self._blindness.observe(frame, faces, now)
        for sighting in sightings:
            self._seen.add(sighting.track)
            if sighting.person:
                self._named.add(sighting.track)
        if sampler := self._sampler:
            sampler.add(frame, faces, now)
            if now >= self._sample_until:
                self._answering, self._sampler = True, None
                self._worker.submit(self._answer, sampler)

    def health(self) -> Mapping[str, object]:
        valid = self._blindness.valid_pixels if self._streaming() else None
        return {
            "faces_seen": self._seen.count,
            "faces_named": self._named.count,
            "valid_pixels": valid and round(valid, 2),
        }

    def problems(self) -> Sequence[str]:
        now = time.monotonic()
        if self._sampler and now > self._sample_until + GAP_S:
            self._sampler = None  # the frames stopped, and the sampler must not keep those it has
        problem = self._blindness.problem(now) if self._streaming() else None
        if problem and problem != self._logged:
            log.warning("%s", problem)
        self._logged = problem
        notices = self._capture.notices() if self._streaming() else []
        return [problem, *notices] if problem else notices

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _streaming(self) -> bool:
        return self._capture.state() is SensorState.STREAMING

    def _receive(self, message: Message) -> None:
        """One sample at a time: whoever asks meanwhile hears the same answer."""
        if self._sampler or self._answering or message.retained or len(message.payload) > MAX_REQUEST_BYTES:
            return
        with suppress(msgspec.DecodeError):
            request = msgspec.json.decode(message.payload or b"{}", type=SampleRequest)
            self._sample_until = time.monotonic() + request.seconds
            self._sampler = SensorSampler(self._host.models.vision, self._host.rotation)

    def _answer(self, sampler: SensorSampler) -> None:
        try:
            self._host.publish(topic(self._host.device, "look"), msgspec.json.encode(sampler.summary()))
        except Exception:  # the executor would keep it from the log
            log.exception("Could not summarise the sampled frames.")
        finally:
            self._answering = False
