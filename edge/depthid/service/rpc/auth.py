"""Admits a request only if it is sealed with the key, made for this run of the daemon, and next in its session."""

import logging
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec

from depthid.errors import DepthidError
from depthid.service.mqtt.connection import Message
from depthid.service.mqtt.topics import topic
from depthid.service.rpc.envelope import CHALLENGE_BYTES, NO_CHALLENGE, PROTOCOL, Envelope, Notice, seal, unseal
from depthid.service.rpc.messages import Answer, Challenge

MAX_SESSIONS = 4096  # their counters are kept until the challenge changes, which makes old requests void
NOTICES_PER_S = 20  # so that a flood is not echoed
LOG_INTERVAL_S = 60.0

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class AuthenticatedRequest:
    """A decrypted request, and the function that sends its answer."""

    session: str
    body: bytes
    reply: Callable[[Answer], None]


class RateLimiter:
    """Allows a fixed number of actions in each second."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._second, self._used = 0, 0

    def take(self, now: float) -> bool:
        self._used = self._used + 1 if int(now) == self._second else 1
        self._second = int(now)
        return self._used <= self._per_second


class RequestAuthenticator:
    """Checks and decrypts requests, on one thread. `key` is read each time, so a new key applies at once."""

    def __init__(
        self,
        device: str,
        key: Callable[[], bytes],
        publish: Callable[[str, bytes], object],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._device, self._key, self._publish, self._clock = device, key, publish, clock
        self._challenge = secrets.token_bytes(CHALLENGE_BYTES)
        self._counters: dict[str, int] = {}
        self._challenged: dict[str, None] = {}  # the latest sessions, oldest first
        self._notices = RateLimiter(NOTICES_PER_S)
        self._refused, self._next_log = 0, 0.0

    def admit(self, message: Message) -> AuthenticatedRequest | None:
        result = self._check(message)
        if not isinstance(result, str):
            return result
        self._refused += 1
        if (now := self._clock()) >= self._next_log:
            log.warning("Refused a request (%d since the start): %s", self._refused, result)
            self._next_log = now + LOG_INTERVAL_S
        return None

    def _check(self, message: Message) -> AuthenticatedRequest | str | None:
        session = message.topic.removeprefix(topic(self._device, "request", ""))
        if message.retained:
            return "the broker had retained it."
        if not re.fullmatch("[0-9a-f]{32}", session):
            return "its topic names no session."
        try:
            key = self._key()
        except DepthidError as error:
            return str(error)
        response_topic = topic(self._device, "response", session)
        if (envelope := unseal(key, message.topic, message.payload)) is None:
            if self._notices.take(self._clock()):
                notice = Notice.WRONG_KEY if message.payload[:1] == bytes([PROTOCOL]) else Notice.OTHER_PROTOCOL
                self._publish(response_topic, notice.encode())
            return "it is not sealed with this device's key."
        header = replace(envelope, body=b"")

        def reply(answer: Answer) -> None:
            sealed = seal(key, response_topic, replace(header, body=msgspec.msgpack.encode(answer)))
            self._publish(response_topic, sealed)

        if envelope.challenge != self._challenge:
            return self._send_challenge(session, envelope, reply)
        if envelope.counter != self._counters.get(session, 0) + 1:
            return "it is repeated or out of order."
        self._counters[session] = envelope.counter
        return AuthenticatedRequest(session, envelope.body, reply)

    def _send_challenge(self, session: str, envelope: Envelope, reply: Callable[[Answer], None]) -> str | None:
        """Each session is told the challenge once, so that a repeated request is not even answered."""
        if session in self._challenged:
            return "it lacks the current challenge."
        if len(self._counters) >= MAX_SESSIONS:
            self._challenge, self._counters, self._challenged = secrets.token_bytes(CHALLENGE_BYTES), {}, {}
        if len(self._challenged) >= MAX_SESSIONS:
            del self._challenged[next(iter(self._challenged))]
        self._challenged[session] = None
        reply(Challenge(self._challenge))
        return None if envelope.challenge == NO_CHALLENGE else "it was made before this start."
