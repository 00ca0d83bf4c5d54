"""The real daemon, with a key and a broker of its own on loopback: start-up, memory and idle load. Linux only."""

import secrets
import shutil
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.device_report import DeviceReport
from depthid.service.mqtt.topics import topic
from depthid.service.rpc.keys import write_new_key
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, BenchFixtures
from depthid_tools.bench.footage import to_and_fro, with_noise
from depthid_tools.bench.frame_times import NOISY_FRAMES
from depthid_tools.harness.embedded_broker import embedded_broker
from depthid_tools.harness.processes import DaemonProcess, Mosquitto, find_mosquitto
from depthid_tools.reporting.report import Cell, Table

SETTLING_S = 2.0  # after which searches of an unchanged room have backed off


def daemon_figures(fixtures: BenchFixtures) -> Table:
    if not Path("/proc/self/status").exists():
        raise DepthidError("The daemon can be measured only on Linux, since its figures are read from /proc.")
    person, room, idle_s = fixtures.scratch / "person", fixtures.scratch / "room", float(fixtures.repeats)
    write_clip(person, to_and_fro(fixtures.footage.person, 2 * len(fixtures.footage.person)))
    _write_room(fixtures, room, SETTLING_S + idle_s + 1)
    write_new_key(fixtures.scratch / "key")
    uncompiled = fixtures.scratch / "fresh"
    shutil.copytree(str(files("depthid")), uncompiled / "depthid", ignore=shutil.ignore_patterns("__pycache__"))
    rows: list[Sequence[Cell]] = []
    with _broker(fixtures.scratch) as broker:
        with _online(fixtures, broker, PEOPLE, room, PYTHONPATH=str(uncompiled)) as (_, online_s, _):
            rows.append(("Start to online, the first time: no bytecode yet", online_s, "s"))
        for people in (PEOPLE, MANY_PEOPLE):
            starts, peaks = [], []
            for _ in range(min(fixtures.repeats, 3)):
                with _online(fixtures, broker, people, person) as (daemon, online_s, event):
                    daemon.wait_for(event.is_set, "announce the face")
                    time.sleep(fixtures.repeats / 5)
                    starts.append(online_s)
                    peaks.append(daemon.peak_mb())
            rows.append((f"Start to online, {people:,} people", statistics.median(starts), "s"))
            rows.append((f"Peak resident memory with a face in view, {people:,} people", max(peaks), "MB"))
        with _online(fixtures, broker, PEOPLE, room) as (daemon, _, _):
            time.sleep(SETTLING_S)
            reading, rest = _loads(daemon.process.pid, idle_s)
    rows.append(("An empty room at 30 frames/s, reading frames aside", rest, "% of a core"))
    rows.append(("Reading those frames from PNG files", reading, "% of a core"))
    return Table("The daemon", ("Measure", "Value", "Unit"), rows)


@contextmanager
def _online(
    fixtures: BenchFixtures, broker: BrokerConfig, people: int, source: Path, **env: str
) -> Iterator[tuple[DaemonProcess, float, threading.Event]]:
    """A daemon that plays `source` in a loop, the seconds it took to come online, and a flag set by its first event."""
    device, gallery = f"bench-{secrets.token_hex(4)}", fixtures.gallery(people)  # a new name has no retained status
    report, event, online_at = DeviceReport(), threading.Event(), []

    def receive(message: Message) -> None:
        if message.topic == topic(device, "event"):
            event.set()
        else:
            report.update(message, time.monotonic())
            online_at.extend([time.monotonic()] if report.online else [])

    options = ["--device", device, "--source", source, "--gallery", gallery, "--key", fixtures.scratch / "key"]
    with Connection(broker, receive) as listener:
        listener.subscribe(topic(device, "status"), topic(device, "event"))
        began = time.monotonic()
        with DaemonProcess(fixtures.scratch, "--loop", "--broker", broker, *options, env=env) as daemon:
            yield daemon, daemon.wait_for(lambda: online_at, "come online")[0] - began, event


@contextmanager
def _broker(folder: Path) -> Iterator[BrokerConfig]:
    if find_spec("amqtt") and not find_mosquitto():
        with embedded_broker() as broker:
            yield broker
    else:
        with Mosquitto(folder) as mosquitto:
            yield BrokerConfig.at(mosquitto.url)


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
