"""The daemon's MQTT client: it reconnects for ever, and restores the retained topics each time."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from paho.mqtt.client import topic_matches_sub

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection, DeniedError, Message, failed
from depthid.service.mqtt.negotiation import connect
from depthid.service.mqtt.reconnect import STEADY_S, reconnecting
from depthid.service.mqtt.subscription import Subscription
from depthid.service.mqtt.topics import LIFETIME_S, OFFLINE, ONLINE, topic
from depthid.service.timings import DEFAULT_TIMINGS, Timings

OFFLINE_TIMEOUT_S = 0.4
POLL_S = 0.5  # of the background thread, for suspended subscriptions
TAKEOVERS = 3  # short connections in a row, each ended by the broker, that point to a second daemon

log = logging.getLogger(__name__)


class ReconnectingClient:
    """An MQTT client that reconnects by itself.

    Its background thread only connects and subscribes. The frame loop takes each connection into use, in `poll`,
    so the order of messages is never in doubt.
    """

    def __init__(self, broker: BrokerConfig, device: str, timings: Timings = DEFAULT_TIMINGS) -> None:
        self.tried = threading.Event()  # the first attempt is over, either way
        self.connection: Connection | None = None  # the one in use
        self._broker, self._device, self._timings = broker, device, timings
        self._last_failure = ""
        self._subscriptions: list[Subscription] = []
        self._retained: dict[str, bytes] = {}
        self._expiring = {topic(device, "status")}
        self._next_heartbeat = 0.0
        self._refusals: dict[str, str] = {}
        self._takeovers = 0
        self._notes: list[str] = []
        self._subscribed: Connection | None = None
        self._newest: Connection | None = None
        self._closing = threading.Event()

    def subscribe(
        self,
        topic_filter: str,
        receive: Callable[[Message], None],
        *,
        retain_as_published: bool = False,
        echo: bool = False,
    ) -> None:
        self._subscriptions.append(Subscription(topic_filter, receive, retain_as_published, echo))

    def start(self) -> None:
        threading.Thread(target=self._stay_connected, name="mqtt", daemon=True).start()

    @property
    def up(self) -> bool:
        return self.connection is not None and not self.connection.lost.is_set()

    @property
    def settled(self) -> bool:
        """The first attempt has failed, or its connection is in use."""
        return self.tried.is_set() and self._newest is self.connection

    def poll(self, now: float) -> bool:
        """Take a new connection into use, and say whether there was one. Else send the heartbeat, if it is due."""
        fresh = self._newest is not self.connection
        if fresh or now >= self._next_heartbeat:
            self.connection = self._newest if fresh else self.connection
            self._next_heartbeat = now + self._timings.heartbeat_s
            self.repeat(expiring_only=not fresh and self.connection is not None and self.connection.limits.retain)
        return fresh

    def repeat(self, *, expiring_only: bool = False) -> None:
        """Publish every retained topic, and only then `online`."""
        for name, payload in (*self._retained.items(), (topic(self._device, "status"), ONLINE)):
            if name in self._expiring or not expiring_only:
                self._retain(name, payload)

    def publish_retained(self, name: str, payload: bytes, *, expires: bool = False) -> None:
        """Keep a topic retained with this payload, now and after every reconnect.

        One that `expires` is only true while the daemon runs. No will corrects it if the broker loses power too.
        """
        if expires:
            self._expiring.add(name)
        if self._retained.get(name) != payload:
            self._retained[name] = payload
            self._retain(name, payload)

    def withdraw(self, name: str) -> None:
        self._retained.pop(name, None)
        self.publish(name, b"", retain=True)

    def publish(
        self, name: str, payload: bytes, *, qos: int = 1, retain: bool = False, expiry_s: int | None = None
    ) -> Future[None]:
        connection = self.connection
        if connection is None:
            return failed(f"Not connected to {self._broker}.")
        if name.startswith(topic(self._device, "response", "")):
            self._refund_request()
        receipt = connection.publish(name, payload, qos=qos, retain=retain, expiry_s=expiry_s)
        if retain:
            receipt.add_done_callback(partial(self._note_refusal, connection, name))
        return receipt

    def problems(self, now: float) -> list[str]:
        """One refusal stands for all, since a wrong ACL refuses every topic."""
        refusal = next(iter(self._refusals.copy().values()), None)
        floods = (subscription.problem(now) for subscription in self._subscriptions)
        return list(filter(None, (self._takeover_problem(), refusal, *floods)))

    def abort(self) -> None:
        if self.connection:
            self.connection.abort()

    def close(self) -> None:
        self._closing.set()
        receipt = self.publish(topic(self._device, "status"), OFFLINE, retain=True)
        if wait([receipt], OFFLINE_TIMEOUT_S).done and not receipt.exception() and self.connection:
            self.connection.close()
        if self._newest:
            self._newest.abort()  # if `offline` did not get through, the broker now publishes the will

    def _retain(self, name: str, payload: bytes) -> None:
        self.publish(name, payload, retain=True, expiry_s=LIFETIME_S if name in self._expiring else None)

    def _refund_request(self) -> None:
        """An answered request does not count as flooding, so a push is not slowed. Few refusals are answered."""
        for subscription in self._subscriptions:
            if subscription.topic_filter == topic(self._device, "request", "#"):
                subscription.refund()

    def _takeover_problem(self) -> str | None:
        """mosquitto gives no reason when a second client with the same id takes the session over."""
        if self._takeovers < TAKEOVERS:
            return None
        return (
            f"The broker keeps ending the connection. Most likely another daemon is also named {self._device}: "
            "give each its own device name."
        )

    def _stay_connected(self) -> None:
        for connection in reconnecting(
            self._connect, self._note_failure, self._closing, self._timings.last_broker_retry_s
        ):
            self._last_failure = ""
            self._monitor(connection)

    def _note_failure(self, error: Exception) -> None:
        if str(error) != self._last_failure:
            log.warning("%s Trying again until it works.", error)
        self._last_failure, self._takeovers = str(error), 0
        self.tried.set()

    def _connect(self) -> Connection:
        will = (topic(self._device, "status"), OFFLINE)
        connection = connect(self._broker, self._device, self._route, client_id=f"depthid-{self._device}", will=will)
        self._subscribed, self._refusals = connection, {}
        try:
            for subscription in self._subscriptions:
                if not subscription.suspended and (connection.limits.needs_echo or not subscription.echo):
                    self._subscribe(connection, subscription)
        except BrokerError:
            connection.abort()
            raise
        if (notes := connection.limits.notes()) != self._notes:
            self._notes = notes
            for note in notes:
                log.warning("%s", note)
        return connection

    def _subscribe(self, connection: Connection, subscription: Subscription) -> None:
        try:
            connection.subscribe(subscription.topic_filter, retain_as_published=subscription.retain_as_published)
        except DeniedError as error:
            self._refuse(subscription.topic_filter, error)

    def _monitor(self, connection: Connection) -> None:
        """Offer the connection to the frame loop, and return once it is lost."""
        began = time.monotonic()
        self._newest = connection
        self.tried.set()
        if self._closing.is_set():
            connection.abort()
        log.info("Connected to %s.", self._broker)
        while not connection.lost.wait(POLL_S):
            if (now := time.monotonic()) - began > STEADY_S:
                self._takeovers = 0
            for subscription in self._subscriptions:
                if subscription.resume(now):
                    with suppress(BrokerError):  # a slow answer still subscribes, and so does the next connection
                        self._subscribe(connection, subscription)
        if not self._closing.is_set():
            log.warning("Lost the connection to %s.", self._broker)
            self._takeovers += time.monotonic() - began <= STEADY_S and not connection.aborted
            if self._takeovers == TAKEOVERS:
                log.warning("%s", self._takeover_problem())

    def _route(self, message: Message) -> None:
        for subscription in self._subscriptions:
            if not subscription.suspended and topic_matches_sub(subscription.topic_filter, message.topic):
                self._deliver(subscription, message, time.monotonic())

    def _deliver(self, subscription: Subscription, message: Message, now: float) -> None:
        """A flood is stopped at the broker: the confirmations of events would queue behind it."""
        reported = subscription.problem(now)
        if subscription.admit(now):
            try:
                subscription.receive(message)
            except Exception:  # it would end the network's thread, and no more messages would arrive
                log.exception("Could not handle a message on %s.", subscription.topic_filter)
        elif self._subscribed:
            self._subscribed.unsubscribe(subscription.topic_filter)
            if not reported:
                log.warning("%s", subscription.problem(now))

    def _note_refusal(self, connection: Connection, name: str, receipt: Future[None]) -> None:
        if not (error := receipt.exception()):
            self._refusals.pop(name, None)
        elif not connection.lost.is_set():
            self._refuse(name, error)

    def _refuse(self, name: str, error: BaseException) -> None:
        if name not in self._refusals:
            self._refusals[name] = f"{name}: {error}"
            log.warning("%s", self._refusals[name])
