"""A subscription of the daemon, which is suspended while it is flooded."""

from collections.abc import Callable
from dataclasses import dataclass

from depthid.service.mqtt.connection import Message

RATE_PER_S = 50  # far below what a busy board can read, or a flood that outruns it would never count as one
BURST = 500  # more than the `last_seen` messages of a reconnect
SUSPENSION_S = 5.0
REPORTED_S = 30.0  # after the last flood, so that `health` does not change with every suspension


@dataclass(slots=True)
class Subscription:
    """A topic filter, its handler and a token bucket for its messages. The caller passes the time in."""

    topic_filter: str
    receive: Callable[[Message], None]
    retain_as_published: bool = False
    echo: bool = False  # only made where the broker's confirmations say nothing
    suspended: bool = False
    _flooded_at: float = float("-inf")
    _tokens: float = BURST
    _counted_at: float = 0.0

    def admit(self, now: float) -> bool:
        """Count a message. The first one too many suspends the subscription."""
        if self.suspended:
            return False
        self._tokens = min(BURST, self._tokens + (now - self._counted_at) * RATE_PER_S) - 1
        self._counted_at = now
        if self._tokens < 0:
            self._flooded_at, self.suspended = now, True
        return not self.suspended

    def refund(self) -> None:
        """A message turned out to be genuine, and does not count."""
        self._tokens += 1

    def resume(self, now: float) -> bool:
        """End a suspension that has run its time, and say whether there was one."""
        due = self.suspended and now - self._flooded_at >= SUSPENSION_S
        if due:
            self.suspended = False
        return due

    def problem(self, now: float) -> str | None:
        if now - self._flooded_at > REPORTED_S:
            return None
        return f"{self.topic_filter} is flooded, so it is ignored for a while. Find the sender in the broker's log."
