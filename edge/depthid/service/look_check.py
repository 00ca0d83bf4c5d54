"""`depthid doctor --look`: samples the sensor, through the daemon if that has it open, and judges the placement."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

import msgspec

from depthid.errors import DepthidError
from depthid.finding import Finding, Verdict
from depthid.identity.models import Models
from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips
from depthid.service.connection import PATIENCE_S, BrokerError, Message
from depthid.service.daemon_check import connect_within_limits, read_health
from depthid.service.feed import Feed, Mark
from depthid.service.look import Look, LookRequest, LookSampler
from depthid.service.memory import protect_memory
from depthid.service.payloads import SensorState
from depthid.service.placement import judge_placement
from depthid.service.settings import Settings
from depthid.service.topics import topic
from depthid.vision.finder import Finder

SUMMING_UP_S = 10.0  # ample for a busy Pi to try the mistakes
POLL_S = 0.2


def check_look(settings: Settings, seconds: float) -> Iterator[Finding]:
    health = None
    with suppress(BrokerError):  # the broker's own check has reported it
        health = read_health(settings)
    if settings.pause_marker.exists() or (health and health.sensor == SensorState.PAUSED):
        raise DepthidError("The pause switch is on, so the sensor stays closed. Switch it off, and run this again.")
    if health is None:
        yield from check_look_directly(settings.source, settings.camera, settings.rotation, seconds)
    elif health.sensor == SensorState.STREAMING:
        look = _ask_daemon(settings, seconds)
        yield Finding(Verdict.OK, "look", "Sampled through the daemon.")
        yield from judge_placement(look)
    else:
        raise DepthidError(f"The daemon's sensor is {health.sensor}, so there is nothing to look at.")


def check_look_directly(source: str, camera: str | None, rotation: int, seconds: float) -> Iterator[Finding]:
    protect_memory()
    models, feed = Models.load().vision, Feed(open_clips(source, camera))
    finder, sampler = Finder(models, rotation), LookSampler(models, rotation)
    feed.start()
    try:
        for frame in _frames(feed, seconds):
            sampler.add(frame, finder.find(frame), time.monotonic())
        notices = feed.notices()
    finally:
        feed.close()
        feed.join(PATIENCE_S)
    yield Finding(Verdict.OK, "look", "Sampled from the source itself, as no daemon is online.")
    for notice in notices:
        yield Finding(Verdict.MEND, "sensor", notice)
    yield from judge_placement(sampler.summary())


def _frames(feed: Feed, seconds: float) -> Iterator[Frame]:
    """At least one. The time counts from the first, as a sensor can take seconds to open."""
    deadline = math.inf
    while time.monotonic() < deadline:
        item, _ = feed.take(POLL_S) or (None, 0.0)
        if isinstance(item, Frame):
            deadline = min(deadline, time.monotonic() + seconds)
            yield item
        elif feed.failure:
            raise feed.failure
        elif feed.state() is SensorState.HUNG or feed.problem:
            cause = feed.problem or "The sensor's driver has hung. Unplug the sensor and plug it in again."
            raise DepthidError(f"{cause} If a daemon has the sensor open, stop it or let it reach the broker.")
        elif item is Mark.END:
            break
    if deadline == math.inf:
        raise DepthidError("The recording holds no frames. Give another source.")


def _ask_daemon(settings: Settings, seconds: float) -> Look:
    inbox: SimpleQueue[Message] = SimpleQueue()
    answers = topic(settings.device, "look")
    with connect_within_limits(settings, inbox.put) as connection, suppress(Empty, TimeoutError):
        connection.subscribe(answers)
        connection.publish(f"{answers}/get", msgspec.json.encode(LookRequest(seconds))).result(PATIENCE_S)
        deadline = time.monotonic() + seconds + SUMMING_UP_S
        while (left := deadline - time.monotonic()) > 0:
            if not (message := inbox.get(timeout=left)).retained:
                with suppress(msgspec.DecodeError):
                    return msgspec.json.decode(message.payload, type=Look)
    raise DepthidError(
        f"The daemon did not answer. Its login and this one must both read and write {answers}/#. "
        "Version 0.1.0 cannot answer: upgrade it, or stop it and run this again."
    )
