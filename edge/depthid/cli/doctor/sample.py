"""`depthid doctor --look`: samples the sensor, through the daemon if that has it open, and judges the placement."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

import msgspec

from depthid.cli.doctor.daemon import connect_within_limits, read_health
from depthid.cli.doctor.placement import judge_placement
from depthid.errors import DepthidError
from depthid.finding import Finding, Severity
from depthid.identity.models import Models
from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips
from depthid.service.capture import CaptureThread, StreamMark
from depthid.service.memory import protect_memory
from depthid.service.monitor.sample import SampleRequest, SensorSample, SensorSampler
from depthid.service.mqtt.connection import TIMEOUT_S, BrokerError, Message
from depthid.service.mqtt.payloads import SensorState
from depthid.service.mqtt.topics import topic
from depthid.service.settings import Settings
from depthid.vision.face_detector import FaceDetector

ANALYSIS_S = 10.0  # ample for a busy Pi to try other rotations and depth units
POLL_S = 0.2


def check_sample(settings: Settings, seconds: float) -> Iterator[Finding]:
    health = None
    with suppress(BrokerError):  # the broker's own check has reported it
        health = read_health(settings)
    if settings.pause_marker.exists() or (health and health.sensor == SensorState.PAUSED):
        raise DepthidError('The pause switch is on, so the sensor stays closed. Run "depthid resume" first.')
    if health is None:
        yield from check_sample_directly(
            settings.source, settings.camera, settings.rotation, seconds, mirrored=settings.mirrored
        )
    elif health.sensor == SensorState.STREAMING:
        sample = _ask_daemon(settings, seconds)
        yield Finding(Severity.OK, "look", "Sampled through the daemon.")
        yield from judge_placement(sample)
    else:
        raise DepthidError(f"The daemon's sensor is {health.sensor}, so there is nothing to look at.")


def check_sample_directly(
    source: str, camera: str | None, rotation: int, seconds: float, *, mirrored: bool
) -> Iterator[Finding]:
    protect_memory()
    models, capture = Models.load().vision, CaptureThread(open_clips(source, camera, mirrored))
    detector, sampler = FaceDetector(models, rotation), SensorSampler(models, rotation)
    capture.start()
    try:
        for frame in _frames(capture, seconds):
            sampler.add(frame, detector.find(frame), time.monotonic())
        notices = capture.notices()
    finally:
        capture.close()
        capture.join(TIMEOUT_S)
    yield Finding(Severity.OK, "look", "Sampled from the source itself, as no daemon is online.")
    for notice in notices:
        yield Finding(Severity.MEND, "sensor", notice)
    yield from judge_placement(sampler.summary())


def _frames(capture: CaptureThread, seconds: float) -> Iterator[Frame]:
    """At least one. The time counts from the first, as a sensor can take seconds to open."""
    deadline = math.inf
    while time.monotonic() < deadline:
        item, _ = capture.take(POLL_S) or (None, 0.0)
        if isinstance(item, Frame):
            deadline = min(deadline, time.monotonic() + seconds)
            yield item
        elif capture.failure:
            raise capture.failure
        elif capture.state() is SensorState.HUNG or capture.problem:
            cause = capture.problem or "The sensor's driver has hung. Unplug the sensor and plug it in again."
            raise DepthidError(f"{cause} If a daemon has the sensor open, stop it or let it reach the broker.")
        elif item is StreamMark.END:
            break
    if deadline == math.inf:
        raise DepthidError("The recording holds no frames. Give another source.")


def _ask_daemon(settings: Settings, seconds: float) -> SensorSample:
    inbox: SimpleQueue[Message] = SimpleQueue()
    answers = topic(settings.device, "look")
    with connect_within_limits(settings, inbox.put) as connection, suppress(Empty, TimeoutError):
        connection.subscribe(answers)
        connection.publish(f"{answers}/get", msgspec.json.encode(SampleRequest(seconds))).result(TIMEOUT_S)
        deadline = time.monotonic() + seconds + ANALYSIS_S
        while (left := deadline - time.monotonic()) > 0:
            if not (message := inbox.get(timeout=left)).retained:
                with suppress(msgspec.DecodeError):
                    return msgspec.json.decode(message.payload, type=SensorSample)
    raise DepthidError(
        f"The daemon did not answer. Its login and this one must both read and write {answers}/#. "
        "Version 0.1.0 cannot answer: upgrade it, or stop it and run this again."
    )
