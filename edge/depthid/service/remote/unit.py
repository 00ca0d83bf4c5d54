"""Takes a laptop's requests into the daemon. They are carried out on a thread of their own, between frames."""

import logging
import queue
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import assert_never

import msgspec

from depthid import __version__
from depthid.errors import DepthidError
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.connection import Message
from depthid.service.payloads import SensorState
from depthid.service.remote import messages
from depthid.service.remote.gate import Admitted, Gate
from depthid.service.remote.keys import read_key
from depthid.service.remote.messages import Answer, AnyRequest, Refused
from depthid.service.remote.preview import Preview
from depthid.service.remote.sitting import Sittings
from depthid.service.remote.transfer import Transfers
from depthid.service.topics import topic
from depthid.service.unit import Host

MAX_WAITING = 32  # requests, so under 8 MB; a laptop keeps far fewer in flight
TEND_S = 1.0
CLOSING_S = 0.2

log = logging.getLogger(__name__)


class Remote:
    def __init__(self, host: Host, key_path: Path) -> None:
        read_key(key_path)
        self._host = host
        self._gate = Gate(host.device, lambda: read_key(key_path), host.publish)
        self._transfers = Transfers(host.gallery_path, host.device, host.models.fingerprint, host.reload_gallery)
        self._preview = Preview(host.rotation)
        self._sittings = Sittings(host.models)
        self._problem: str | None = None
        self._waiting: queue.SimpleQueue[Admitted | None] = queue.SimpleQueue()
        self._worker = threading.Thread(target=self._work, name="remote", daemon=True)
        self._worker.start()
        host.subscribe(topic(host.device, "request", "#"), self._receive)

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        now = time.monotonic()
        self._preview.observe(frame, sightings, now)
        self._sittings.observe(sightings, now)

    def health(self) -> Mapping[str, object]:
        return {"preview": self._preview.watched(time.monotonic()), "enrolling": self._sittings.active}

    def problems(self) -> Sequence[str]:
        return [problem for problem in (self._transfers.problem, self._problem) if problem]

    def close(self) -> None:
        self._waiting.put(None)
        self._worker.join(CLOSING_S)

    def _receive(self, message: Message) -> None:
        if not (request := self._gate.admit(message)):
            return
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(request)
        else:
            request.reply(Refused("It has too many requests at once. Try again."))

    def _work(self) -> None:
        while True:
            try:
                with suppress(queue.Empty):
                    if not (request := self._waiting.get(timeout=TEND_S)):
                        break
                    request.reply(self._answer(request))
                self._expire(time.monotonic())
                self._problem = None
            except Exception as error:  # it would end this thread, and no push could mend the board
                if not self._problem:
                    log.exception("Could not serve the laptop.")
                self._problem = f"Serving the laptop fails ({type(error).__name__}). The log has the cause."
        self._transfers.close()

    def _expire(self, now: float) -> None:
        self._preview.forget_stale(now)
        self._sittings.tend(now)
        self._transfers.tend(now)

    def _answer(self, admitted: Admitted) -> Answer:
        try:
            request = msgspec.msgpack.decode(admitted.body, type=AnyRequest)
        except (ValueError, RecursionError):
            return Refused(f"Its depthid {__version__} does not know this request. Upgrade depthid on the board.")
        try:
            return self._carry_out(request, admitted.session, time.monotonic())
        except (DepthidError, OSError) as error:
            return Refused(str(error))
        except Exception as error:
            log.exception("Could not carry out a request.")
            return Refused(f"It failed ({type(error).__name__}); its log has the cause.")

    def _carry_out(self, request: AnyRequest, session: str, now: float) -> Answer:
        match request:
            case messages.Offer():
                return self._transfers.offer(session, request, now)
            case messages.Chunk():
                return self._transfers.chunk(session, request, now)
            case messages.Commit():
                return self._transfers.commit(session, request, now)
            case messages.Describe():
                return self._transfers.describe()
            case messages.Fetch():
                return self._transfers.fetch(request)
            case messages.Peek():
                self._need_frames()
                return self._preview.peek(now)
            case messages.BeginEnrolment():
                self._need_frames()
                return self._sittings.begin(session, now)
            case messages.FollowEnrolment():
                answer = self._sittings.follow(session, now)
                return answer.fitted() if isinstance(answer, messages.Captured) else answer
            case messages.EndEnrolment():
                return self._sittings.end(session)
        assert_never(request)

    def _need_frames(self) -> None:
        if (state := self._host.sensor_state()) not in (SensorState.STREAMING, SensorState.STARTING):
            advice = "Turn its pause switch off" if state == SensorState.PAUSED else 'Run "depthid doctor" there'
            raise DepthidError(f"Its sensor is {state}. {advice}.")
