"""The real daemon, with a key and a broker of its own on loopback: start-up, memory and idle load. Linux only."""

import os
import re
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection, Message
from depthid.service.mqtt.topics import ONLINE, topic
from depthid.service.rpc.keys import write_new_key
from depthid_tools.bench.commands import DEPTHID
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, BenchFixtures
from depthid_tools.bench.footage import to_and_fro, with_noise
from depthid_tools.bench.frame_times import NOISY_FRAMES
from depthid_tools.bench.soak import Mosquitto
from depthid_tools.harness.embedded_broker import LOOPBACK, embedded_broker
from depthid_tools.reporting.report import Cell, Table

TITLE, COLUMNS = "The daemon", ("Measure", "Value", "Unit")
TIMEOUT_S = 120.0  # the JIT takes most of this on a small board
SETTLING_S = 2.0  # after which searches of an unchanged room have backed off


def daemon_figures(fixtures: BenchFixtures) -> Table:
    if not Path("/proc/self/status").exists():
        raise DepthidError("The daemon's figures are read from Linux's /proc.")
    person, room, idle_s = fixtures.scratch / "person", fixtures.scratch / "room", float(fixtures.repeats)
    write_clip(person, to_and_fro(fixtures.footage.person, 2 * len(fixtures.footage.person)))
    _write_room(fixtures, room, SETTLING_S + idle_s + 1)
    uncompiled = fixtures.scratch / "fresh"
    shutil.copytree(str(files("depthid")), uncompiled / "depthid", ignore=shutil.ignore_patterns("__pycache__"))
    rows: list[Sequence[Cell]] = []
    with _broker() as broker:
        daemons = _Daemons(fixtures, broker)
        with daemons.run(PEOPLE, room, PYTHONPATH=str(uncompiled)) as daemon:
            rows.append(("Start to online, the first time: no bytecode yet", daemon.online_s, "s"))
        for people in (PEOPLE, MANY_PEOPLE):
            starts, peaks = [], []
            for _ in range(min(fixtures.repeats, 3)):
                with daemons.run(people, person) as daemon:
                    daemon.await_event()
                    time.sleep(fixtures.repeats / 5)
                    starts.append(daemon.online_s)
                    peaks.append(peak_mb(daemon.process.pid))
            rows.append((f"Start to online, {people:,} people", statistics.median(starts), "s"))
            rows.append((f"Peak resident memory with a face in view, {people:,} people", max(peaks), "MB"))
        with daemons.run(PEOPLE, room) as daemon:
            time.sleep(SETTLING_S)
            reading, rest = _loads(daemon.process.pid, idle_s)
    rows.append(("An empty room at 30 frames/s, reading frames aside", rest, "% of a core"))
    rows.append(("Reading those frames from PNG files", reading, "% of a core"))
    return Table(TITLE, COLUMNS, rows)


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


class _Daemon:
    def __init__(self) -> None:
        self.process: subprocess.Popen[str]
        self.began = time.monotonic()
        self.online_s = 0.0
        self._online, self._event = threading.Event(), threading.Event()

    def hear(self, message: Message) -> None:
        if message.topic.endswith("/event"):
            self._event.set()
        elif message.payload == ONLINE and not self._online.is_set():
            self.online_s = time.monotonic() - self.began
            self._online.set()

    def await_online(self) -> None:
        self._await(self._online, "come online")

    def await_event(self) -> None:
        self._await(self._event, "announce the face")

    def _await(self, news: threading.Event, what: str) -> None:
        while not news.wait(0.1):
            if self.process.poll() is not None or time.monotonic() > self.began + TIMEOUT_S:
                self.process.kill()
                last = self.process.communicate()[1].strip().rpartition("\n")[2]
                raise DepthidError(f"The benchmark's daemon did not {what}. Its last line was: {last}")


class _Daemons:
    def __init__(self, fixtures: BenchFixtures, broker: BrokerConfig) -> None:
        self._rig, self._broker, self._key, self._started = fixtures, broker, fixtures.scratch / "key", 0
        write_new_key(self._key)

    @contextmanager
    def run(self, people: int, source: Path, **environment: str) -> Iterator[_Daemon]:
        """Online, and playing `source` again and again. Each has a name of its own, so no retained message misleads."""
        self._started += 1
        device, gallery = f"bench{self._started}", self._rig.gallery(people)
        options = {"device": device, "source": source, "gallery": gallery, "broker": self._broker, "key": self._key}
        command = [*DEPTHID, "run", "--loop", *(f"--{name}={value}" for name, value in options.items())]
        daemon = _Daemon()
        with Connection(self._broker, daemon.hear) as listener:
            listener.subscribe(topic(device, "status"), topic(device, "event"))
            daemon.began = time.monotonic()
            with subprocess.Popen(
                command, env=os.environ | environment, stderr=subprocess.PIPE, text=True
            ) as daemon.process:
                try:
                    daemon.await_online()
                    yield daemon
                finally:
                    daemon.process.kill()


@contextmanager
def _broker() -> Iterator[BrokerConfig]:
    try:
        mosquitto = Mosquitto()
    except DepthidError:
        if not find_spec("amqtt"):
            raise DepthidError("Timing the daemon needs a broker of its own: sudo apt install mosquitto") from None
        with embedded_broker() as broker:
            yield broker
        return
    with closing(mosquitto):
        broker, deadline = BrokerConfig(LOOPBACK, mosquitto.port), time.monotonic() + TIMEOUT_S
        while not _answers(broker) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield broker


def _answers(broker: BrokerConfig) -> bool:
    try:
        with Connection(broker, lambda _: None):
            return True
    except BrokerError:
        return False


def _write_room(fixtures: BenchFixtures, folder: Path, seconds: float) -> None:
    """Long enough not to loop, as every loop begins with a full search."""
    write_clip(folder, with_noise(fixtures.footage.room, NOISY_FRAMES))
    written = sorted(folder.glob("*.png"))
    for number in range(len(written), round(seconds / FRAME_INTERVAL)):
        (folder / f"{number:06}.png").symlink_to(written[number % len(written)].name)


def _loads(pid: int, seconds: float) -> tuple[float, float]:
    """Percent of a core: for the sensor's thread, which is the busiest besides the frame loop's, and for all others."""

    def nanoseconds() -> dict[int, int]:
        return {int(t.name): int((t / "schedstat").read_text().split()[0]) for t in Path(f"/proc/{pid}/task").iterdir()}

    before = nanoseconds()
    time.sleep(seconds)
    loads = {thread: (spent - before.get(thread, 0)) / 1e7 / seconds for thread, spent in nanoseconds().items()}
    reading = max(load for thread, load in loads.items() if thread != pid)
    return reading, sum(loads.values()) - reading
