"""The daemon's line to the broker: it reconnects for ever, and restores the retained topics each time."""

import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from paho.mqtt.client import topic_matches_sub

from depthid.service.broker import Broker
from depthid.service.connection import BrokerError, Connection, DeniedError, Message, failed
from depthid.service.topics import OFFLINE, ONLINE, topic

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 5.0  # events are missed for at most this long after the broker is back
STEADY_S = 10.0  # a connection that dies sooner, as when two boards share a name, does not reset the back-off
FAREWELL_S = 0.4

log = logging.getLogger(__name__)


class Link:
    """Its thread only dials. The frame loop takes each connection into use, in `tend`, so order is never in doubt."""

    def __init__(self, broker: Broker, device: str) -> None:
        self.tried = threading.Event()  # the first attempt is over, either way
        self._broker = broker
        self._device = device
        self._subscriptions: dict[str, Callable[[Message], None]] = {}
        self._shown: dict[str, bytes] = {}
        self._refusals: dict[str, str] = {}
        self._dialled: Connection | None = None
        self._connection: Connection | None = None
        self._closing = threading.Event()

    def subscribe(self, topic_filter: str, receive: Callable[[Message], None]) -> None:
        self._subscriptions[topic_filter] = receive

    def start(self) -> None:
        threading.Thread(target=self._keep_dialling, name="link", daemon=True).start()

    @property
    def up(self) -> bool:
        return self._connection is not None and not self._connection.lost.is_set()

    @property
    def settled(self) -> bool:
        """The first attempt has failed, or its connection is in use."""
        return self.tried.is_set() and self._dialled is self._connection

    def tend(self) -> bool:
        """Take a new connection into use, and say whether there was one."""
        if self._dialled is self._connection:
            return False
        self._connection = self._dialled
        self.repeat()
        return True

    def repeat(self) -> None:
        """Publish all that is shown, and only then `online`."""
        for name, payload in self._shown.items():
            self.publish(name, payload, retain=True)
        self.publish(topic(self._device, "status"), ONLINE, retain=True)

    def show(self, name: str, payload: bytes) -> None:
        """Keep a topic retained with this payload, now and after every reconnect."""
        if self._shown.get(name) != payload:
            self._shown[name] = payload
            self.publish(name, payload, retain=True)

    def withdraw(self, name: str) -> None:
        self._shown.pop(name, None)
        self.publish(name, b"", retain=True)

    def publish(
        self, name: str, payload: bytes, *, qos: int = 1, retain: bool = False, expiry_s: int | None = None
    ) -> Future[None]:
        connection = self._connection
        if connection is None:
            return failed(f"Not connected to {self._broker}.")
        receipt = connection.publish(name, payload, qos=qos, retain=retain, expiry_s=expiry_s)
        if retain:
            receipt.add_done_callback(partial(self._note_refusal, connection, name))
        return receipt

    def problem(self) -> str | None:
        return next(iter(self._refusals.copy().values()), None)

    def abort(self) -> None:
        if self._connection:
            self._connection.abort()

    def close(self) -> None:
        self._closing.set()
        farewell = self.publish(topic(self._device, "status"), OFFLINE, retain=True)
        if wait([farewell], FAREWELL_S).done and not farewell.exception() and self._connection:
            self._connection.close()
        if self._dialled:
            self._dialled.abort()  # where our word did not get through, the will speaks

    def _keep_dialling(self) -> None:
        delay, last_failure = FIRST_RETRY_S, ""
        while not self._closing.is_set():
            try:
                connection = self._dial()
            except BrokerError as error:
                if str(error) != last_failure:
                    log.warning("%s Trying again until it works.", last_failure := str(error))
                self.tried.set()
            else:
                last_failure = ""
                if self._hold(connection) > STEADY_S:
                    delay = FIRST_RETRY_S
            self._closing.wait(delay * random.uniform(0.7, 1))  # a fleet should not all knock at once
            delay = min(2 * delay, LAST_RETRY_S)

    def _dial(self) -> Connection:
        will = (topic(self._device, "status"), OFFLINE)
        connection = Connection(self._broker, self._route, client_id=f"depthid-{self._device}", will=will)
        self._refusals = {}
        for topic_filter in self._subscriptions:
            try:
                connection.subscribe(topic_filter)
            except DeniedError as error:
                self._refuse(topic_filter, error)
            except BrokerError:
                connection.abort()
                raise
        return connection

    def _hold(self, connection: Connection) -> float:
        """Offer the connection to the frame loop, and return how long it lasted."""
        began = time.monotonic()
        self._dialled = connection
        self.tried.set()
        if self._closing.is_set():
            connection.abort()
        log.info("Connected to %s.", self._broker)
        connection.lost.wait()
        if not self._closing.is_set():
            log.warning("Lost the connection to %s.", self._broker)
        return time.monotonic() - began

    def _route(self, message: Message) -> None:
        for topic_filter, receive in self._subscriptions.items():
            if topic_matches_sub(topic_filter, message.topic):
                try:
                    receive(message)
                except Exception:  # it would end the network's thread, and leave the daemon deaf
                    log.exception("Could not handle a message on %s.", topic_filter)

    def _note_refusal(self, connection: Connection, name: str, receipt: Future[None]) -> None:
        if not (error := receipt.exception()):
            self._refusals.pop(name, None)
        elif not connection.lost.is_set():
            self._refuse(name, error)

    def _refuse(self, name: str, error: BaseException) -> None:
        if name not in self._refusals:
            self._refusals[name] = f"{name}: {error}"
            log.warning("%s: %s", name, error)
