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
    session: str
    body: bytes
    reply: Callable[[Answer], None]


class RateLimiter:
    """So many a second, and no more."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._second, self._used = 0, 0

    def take(self, now: float) -> bool:
        self._used = self._used + 1 if int(now) == self._second else 1
        self._second = int(now)
        return self._used <= self._per_second


class RequestAuthenticator:
    """For one thread. `key` is asked each time, so a new key shuts out the old one at once."""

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
        self._greeted: dict[str, None] = {}  # the latest sessions, oldest first
        self._notices = RateLimiter(NOTICES_PER_S)
        self._refused, self._next_log = 0, 0.0

    def admit(self, message: Message) -> AuthenticatedRequest | None:
        verdict = self._decider(message)
        if not isinstance(verdict, str):
            return verdict
        self._refused += 1
        if (now := self._clock()) >= self._next_log:
            log.warning("Refused a request (%d since the start): %s", self._refused, verdict)
            self._next_log = now + LOG_INTERVAL_S
        return None

    def _decider(self, message: Message) -> AuthenticatedRequest | str | None:
        session = message.topic.removeprefix(topic(self._device, "request", ""))
        if message.retained:
            return "the broker had retained it."
        if not re.fullmatch("[0-9a-f]{32}", session):
            return "its topic names no session."
        try:
            key = self._key()
        except DepthidError as error:
            return str(error)
        back = topic(self._device, "response", session)
        if (letter := unseal(key, message.topic, message.payload)) is None:
            if self._notices.take(self._clock()):
                notice = Notice.WRONG_KEY if message.payload[:1] == bytes([PROTOCOL]) else Notice.OTHER_PROTOCOL
                self._publish(back, notice.encode())
            return "it is not sealed with this device's key."
        envelope = replace(letter, body=b"")

        def reply(answer: Answer) -> None:
            self._publish(back, seal(key, back, replace(envelope, body=msgspec.msgpack.encode(answer))))

        if letter.challenge != self._challenge:
            return self._greet(session, letter, reply)
        if letter.counter != self._counters.get(session, 0) + 1:
            return "it is repeated or out of order."
        self._counters[session] = letter.counter
        return AuthenticatedRequest(session, letter.body, reply)

    def _greet(self, session: str, letter: Envelope, reply: Callable[[Answer], None]) -> str | None:
        """Each session is told the challenge once, so that a repeated request is not even answered."""
        if session in self._greeted:
            return "it lacks the current challenge."
        if len(self._counters) >= MAX_SESSIONS:
            self._challenge, self._counters, self._greeted = secrets.token_bytes(CHALLENGE_BYTES), {}, {}
        if len(self._greeted) >= MAX_SESSIONS:
            del self._greeted[next(iter(self._greeted))]
        self._greeted[session] = None
        reply(Challenge(self._challenge))
        return None if letter.challenge == NO_CHALLENGE else "it was made before this start."
