"""Takes a laptop's requests into the daemon. They are carried out on a thread of their own, between frames."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, assert_never

import msgspec

from depthid import __version__
from depthid.errors import DepthidError
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.extension import ExtensionHost
from depthid.service.mqtt.connection import Message
from depthid.service.mqtt.payloads import SensorState
from depthid.service.mqtt.topics import topic
from depthid.service.rpc import messages
from depthid.service.rpc.auth import AuthenticatedRequest, RequestAuthenticator
from depthid.service.rpc.handlers.enrolment import EnrolmentSessions
from depthid.service.rpc.handlers.preview import Preview
from depthid.service.rpc.handlers.transfer import Transfers
from depthid.service.rpc.keys import read_key
from depthid.service.rpc.messages import Answer, AnyRequest, Refused, Request

MAX_WAITING = 32  # requests, so under 8 MB; a laptop keeps far fewer in flight
POLL_S = 1.0
CLOSING_S = 0.2

R = TypeVar("R", bound=Request)

log = logging.getLogger(__name__)


class RpcServer:
    """An extension that authenticates a laptop's requests and passes each to its handler."""

    def __init__(self, host: ExtensionHost, key_path: Path) -> None:
        read_key(key_path)
        self._host = host
        self._authenticator = RequestAuthenticator(host.device, lambda: read_key(key_path), host.publish)
        self._transfers = Transfers(host.gallery_path, host.device, host.models.fingerprint, host.reload_gallery)
        self._preview = Preview(host.rotation)
        self._enrolments = EnrolmentSessions(host.models)
        self._handlers: dict[type[Request], Callable[[Any], Answer]] = {}
        self._known: Any = AnyRequest
        self._problem: str | None = None
        self._waiting: queue.SimpleQueue[AuthenticatedRequest | None] = queue.SimpleQueue()
        self._worker = threading.Thread(target=self._work, name="remote", daemon=True)
        self._worker.start()
        host.subscribe(topic(host.device, "request", "#"), self._receive)

    def handle(self, kind: type[R], handler: Callable[[R], Answer]) -> None:
        """Adds a request, before the daemon starts. `handler` runs on the server's thread, and refuses by raising
        `DepthidError`. Its answer must be in `AnyAnswer`, and no larger than `CHUNK_BYTES`.
        """
        self._handlers[kind] = handler
        self._known |= kind

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        now = time.monotonic()
        self._preview.observe(frame, sightings, now)
        self._enrolments.observe(sightings, now)

    def health(self) -> Mapping[str, object]:
        return {"preview": self._preview.watched(time.monotonic()), "enrolling": self._enrolments.active}

    def problems(self) -> Sequence[str]:
        return [problem for problem in (self._transfers.problem, self._problem) if problem]

    def close(self) -> None:
        self._waiting.put(None)
        self._worker.join(CLOSING_S)

    def _receive(self, message: Message) -> None:
        if not (request := self._authenticator.admit(message)):
            return
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(request)
        else:
            request.reply(Refused("The board has too many requests at once. Try again."))

    def _work(self) -> None:
        while True:
            try:
                with suppress(queue.Empty):
                    if not (request := self._waiting.get(timeout=POLL_S)):
                        break
                    request.reply(self._answer(request))
                for handler in (self._preview, self._enrolments, self._transfers):
                    handler.poll(time.monotonic())
                self._problem = None
            except Exception as error:  # it would end this thread, and no push could repair the board
                if not self._problem:
                    log.exception("Could not serve the laptop.")
                self._problem = f"Serving the laptop fails ({type(error).__name__}). The log has the cause."
        self._transfers.close()

    def _answer(self, authenticated: AuthenticatedRequest) -> Answer:
        try:
            request = msgspec.msgpack.decode(authenticated.body, type=self._known)
        except (ValueError, RecursionError):
            return Refused(
                f"The board's depthid {__version__} does not know this request. Upgrade depthid on the board."
            )
        try:
            if handler := self._handlers.get(type(request)):
                return handler(request)
            return self._dispatch(request, authenticated.session, time.monotonic())
        except (DepthidError, OSError) as error:
            return Refused(str(error))
        except Exception as error:
            log.exception("Could not carry out a request.")
            return Refused(f"The board failed ({type(error).__name__}); its log has the cause.")

    def _dispatch(self, request: AnyRequest, session: str, now: float) -> Answer:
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
            case messages.PreviewRequest():
                self._require_frames()
                return self._preview.preview(now)
            case messages.BeginEnrolment():
                self._require_frames()
                return self._enrolments.begin(session, now)
            case messages.FollowEnrolment():
                answer = self._enrolments.follow(session, now)
                return answer.fitted() if isinstance(answer, messages.Captured) else answer
            case messages.EndEnrolment():
                return self._enrolments.end(session)
        assert_never(request)

    def _require_frames(self) -> None:
        if (state := self._host.sensor_state()) not in (SensorState.STREAMING, SensorState.STARTING):
            advice = "Turn its pause switch off" if state == SensorState.PAUSED else 'Run "depthid doctor" there'
            raise DepthidError(f"The board's sensor is {state}. {advice}.")
