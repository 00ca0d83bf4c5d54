"""A real mosquitto on loopback, a subscriber that records, and the real daemon as a process.

with Mosquitto(tmp_path) as broker, broker.listen() as heard, Daemon(broker, "--source", clip, "--loop"):
    assert heard.wait("depthid/hall/event").json["event_type"] == "unknown"
"""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from paho.mqtt.client import topic_matches_sub

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection

TIMEOUT_S = 60  # only a failing test waits this long


def until(condition, timeout=TIMEOUT_S):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Mosquitto:
    """`config` is more lines of mosquitto.conf, `users` maps names to passwords, `acl` is an ACL file's text."""

    def __init__(self, folder, *, config="", users=None, acl=None):
        self.folder = Path(tempfile.mkdtemp(prefix="mosquitto", dir=folder))
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "set_tcp_nodelay true", config]
        lines.append(f"allow_anonymous {'false' if users else 'true'}")
        if users:
            self.set_users(users)
            lines.append(f"password_file {self.folder / 'passwords'}")
        if acl is not None:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def set_users(self, users):
        file = self.folder / "passwords"
        file.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
        subprocess.run(["mosquitto_passwd", "-U", file], check=True, capture_output=True)
        if self.process:
            self.process.send_signal(signal.SIGHUP)

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        assert program, "these tests need mosquitto: apt install mosquitto"
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen([program, "-c", self.folder / "mosquitto.conf"], stderr=output)
        until(lambda: " running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        """As a power cut would: retained messages are lost."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def listen(self, topic_filter="#", *, username=None, password=None):
        return Listener(BrokerConfig("127.0.0.1", self.port, username=username, password=password), topic_filter)

    def retained(self, **login):
        """Every retained message, as {topic: payload}."""
        with self.listen(**login) as heard:
            heard.publish("end-of-retained", b"")
            heard.wait("end-of-retained")
            return {message.topic: message.payload for message in heard.messages if message.retained}


@dataclass(frozen=True)
class Heard:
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
            self.messages.append(Heard(message.topic, message.payload, message.retained, index, time.monotonic()))
            self._arrival.notify_all()


class Daemon:
    """`depthid run --broker URL --device DEVICE ARGUMENTS`. Its log is printed on leaving, so a failure shows it."""

    def __init__(self, broker, *arguments, device="hall", env=None, program=("-m", "depthid")):
        self.folder = Path(tempfile.mkdtemp(prefix=device, dir=broker.folder))
        flags = ["--broker", broker.url, "--device", device] if device else []  # else the settings file has them
        command = [sys.executable, *program, "run", *flags, *map(str, arguments)]
        environment = os.environ | {"XDG_STATE_HOME": str(self.folder)} | (env or {})
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait(self, timeout=TIMEOUT_S):
        return self.process.wait(timeout)

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
