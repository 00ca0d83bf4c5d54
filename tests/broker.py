"""A real mosquitto on loopback, a subscriber that records, and the real daemon as a process.

with Mosquitto(tmp_path) as broker, broker.listen() as heard, Daemon(broker, "--source", clip, "--loop"):
    assert heard.wait("depthid/hall/event").json["event_type"] == "unknown"
"""

import json
import signal
import subprocess
import threading
import time
from dataclasses import dataclass

from paho.mqtt.client import topic_matches_sub

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection
from depthid_tools.harness import processes
from depthid_tools.harness.processes import free_port  # noqa: F401  (tests take it from here)

TIMEOUT_S = 60  # only a failing test waits this long


def until(condition, timeout=TIMEOUT_S):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


class Mosquitto(processes.Mosquitto):
    """`config` is more lines of mosquitto.conf, `users` maps names to passwords, `acl` is an ACL file's text."""

    process = None  # until it is started

    def __init__(self, folder, *, config="", users=None, acl=None):
        super().__init__(folder, f"{config}\nallow_anonymous {'false' if users else 'true'}")
        if users:
            self.set_users(users)
            self.config += f"\npassword_file {self.folder / 'passwords'}"
        if acl is not None:
            (self.folder / "acl").write_text(acl)
            self.config += f"\nacl_file {self.folder / 'acl'}"

    def set_users(self, users):
        file = self.folder / "passwords"
        file.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
        subprocess.run(["mosquitto_passwd", "-U", file], check=True, capture_output=True)
        if self.process:
            self.process.send_signal(signal.SIGHUP)

    def listen(self, topic_filter="#", *, username=None, password=None):
        return Listener(BrokerConfig("127.0.0.1", self.port, username=username, password=password), topic_filter)

    def retained(self, **login):
        """Every retained message, as {topic: payload}."""
        with self.listen(**login) as heard:
            heard.publish("end-of-retained", b"")
            heard.wait("end-of-retained")
            return {message.topic: message.payload for message in heard.messages if message.retained}


@dataclass(frozen=True)
class ReceivedMessage:
    topic: str
    payload: bytes
    retained: bool
    index: int  # in the order of arrival
    time: float  # time.monotonic()

    @property
    def json(self):
        return json.loads(self.payload)


class Listener:
    def __init__(self, broker, topic_filter="#"):
        self.messages = []
        self._arrival = threading.Condition()
        self._connection = Connection(broker, self._record)
        self._connection.subscribe(topic_filter)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()

    def publish(self, topic, payload, *, retain=False):
        self._connection.publish(topic, payload, retain=retain).result(TIMEOUT_S)

    def on(self, topic_filter):
        return [message for message in list(self.messages) if topic_matches_sub(topic_filter, message.topic)]

    def wait(self, topic_filter, test=lambda message: True, *, after=None, timeout=TIMEOUT_S):
        """The first message, past or future, on the filter that passes `test` and follows the message `after`."""

        def first():
            candidates = self.on(topic_filter)
            return next((m for m in candidates if (after is None or m.index > after.index) and test(m)), None)

        with self._arrival:
            found = self._arrival.wait_for(first, timeout)
        assert found, (
            f"nothing fit on {topic_filter}; last: {[(m.topic, m.payload[:300]) for m in self.messages[-15:]]}"
        )
        return found

    def _record(self, message):
        with self._arrival:
            index = len(self.messages)
            self.messages.append(
                ReceivedMessage(message.topic, message.payload, message.retained, index, time.monotonic())
            )
            self._arrival.notify_all()


class Daemon(processes.DaemonProcess):
    """`depthid run --broker URL --device DEVICE ARGUMENTS`. Its log is printed on leaving, so a failure shows it."""

    def __init__(self, broker, *arguments, device="hall", **options):
        flags = ["--broker", broker.url, "--device", device] if device else []  # else the settings file has them
        super().__init__(broker.folder, *flags, *arguments, **options)

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    def wait(self, timeout=TIMEOUT_S):
        return self.process.wait(timeout)

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        return self.wait()
