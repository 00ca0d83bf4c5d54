"""Connects to the broker again whenever the connection is lost."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from depthid.errors import DepthidError
from depthid.service.timings import DEFAULT_TIMINGS

FIRST_RETRY_S = 0.25
STEADY_S = 10.0  # a connection that dies sooner, as when two boards share a name, does not reset the back-off

T = TypeVar("T")


def reconnecting(
    connect: Callable[[], T],
    on_failure: Callable[[DepthidError], object] = lambda error: None,
    closed: threading.Event | None = None,
    last_retry_s: float = DEFAULT_TIMINGS.last_broker_retry_s,
) -> Iterator[T]:
    """Yields each connection that `connect` makes, until `closed` is set. The caller uses it until it is lost."""
    closed, delay = closed or threading.Event(), FIRST_RETRY_S
    while not closed.is_set():
        try:
            connection = connect()
        except DepthidError as error:
            on_failure(error)
        else:
            began = time.monotonic()
            yield connection
            if time.monotonic() - began > STEADY_S:
                delay = FIRST_RETRY_S
        closed.wait(delay * random.uniform(0.7, 1))  # so that many boards do not all retry at once
        delay = min(2 * delay, last_retry_s)
