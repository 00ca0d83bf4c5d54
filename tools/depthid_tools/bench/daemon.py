"""The real daemon, with a key and a broker of its own on loopback: start-up, memory and idle load. Linux only."""

import secrets
import shutil
import statistics
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.device_report import DeviceReport
from depthid.service.mqtt.topics import topic
from depthid.service.rpc.keys import read_key, write_new_key
from depthid.service.rpc.messages import Picture, PreviewRequest
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, BenchFixtures
from depthid_tools.bench.footage import to_and_fro, with_noise
from depthid_tools.bench.frame_times import NOISY_FRAMES
from depthid_tools.harness.embedded_broker import embedded_broker
from depthid_tools.harness.processes import DaemonProcess, Mosquitto, command_seconds, find_mosquitto
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.rpc_client import RpcClient
from depthid_tools.reporting.report import Cell, Table

SETTLING_S = 6.0  # after which searches of an unchanged room have backed off
PICTURE_INTERVAL_S = 0.1  # of the live view


@dataclass(frozen=True)
class _Online:
    """A daemon that has come online."""

    daemon: DaemonProcess
    board: Board
    start_s: float
    event: threading.Event  # set by its first one


def daemon_figures(fixtures: BenchFixtures) -> Table:
    person, uncompiled = fixtures.scratch / "person", fixtures.scratch / "fresh"
    write_clip(person, to_and_fro(fixtures.footage.person, 2 * len(fixtures.footage.person)))
    shutil.copytree(str(files("depthid")), uncompiled / "depthid", ignore=shutil.ignore_patterns("__pycache__"))
    rows: list[Sequence[Cell]] = []
    with _broker(fixtures.scratch) as broker:
        with _online(fixtures, broker, fixtures.gallery(PEOPLE), person, PYTHONPATH=str(uncompiled)) as run:
            rows.append(("Start to online, the first time: no bytecode yet", run.start_s, "s"))
        for people in (PEOPLE, MANY_PEOPLE):
            starts, peaks, busy_peaks = [], [], []
            for _ in range(min(fixtures.repeats, 3)):
                with _online(fixtures, broker, fixtures.gallery(people), person) as run:
                    run.daemon.wait_for(run.event.is_set, "announce the face")
                    time.sleep(fixtures.repeats / 5)
                    starts.append(run.start_s)
                    peaks.append(run.daemon.peak_mb())
                    if people == PEOPLE:
                        _push_while_watching(fixtures, run)
                        busy_peaks.append(run.daemon.peak_mb())
            rows.append((f"Start to online, {people:,} people", statistics.median(starts), "s"))
            rows.append((f"Peak resident memory with a face in view, {people:,} people", max(peaks), "MB"))
            if busy_peaks:
                rows.append(("The same after a push, with the live view open", max(busy_peaks), "MB"))
    return Table("The daemon", ("Measure", "Value", "Unit"), rows)


def idle_loads(fixtures: BenchFixtures) -> Table:
    """Both installations run at the same time, so that whatever else the machine does disturbs them alike."""
    room, person, idle_s = fixtures.scratch / "room", fixtures.scratch / "member", 2.0 * fixtures.repeats
    settling_s = SETTLING_S * min(fixtures.repeats / 10, 1)
    _write_room(fixtures, room, settling_s + idle_s + 5)
    write_clip(person, fixtures.footage.person)
    pythons = [sys.executable, *filter(None, [fixtures.beside])]
    galleries = [fixtures.scratch / f"idle-{number}.gallery" for number in range(len(pythons))]
    for python, gallery in zip(pythons, galleries, strict=True):  # each writes the format that it reads
        command_seconds("enroll", "member", person, "--gallery", gallery, python=python)
    with _broker(fixtures.scratch) as broker, ExitStack() as running:
        pids = [
            running.enter_context(_online(fixtures, broker, gallery, room, python)).daemon.process.pid
            for python, gallery in zip(pythons, galleries, strict=True)
        ]
        time.sleep(settling_s)
        before = [_nanoseconds(pid) for pid in pids]
        time.sleep(idle_s)
        loads = [_loads(pid, earlier, idle_s) for pid, earlier in zip(pids, before, strict=True)]
    labels = ("Everything but reading the frames", "Reading them from PNG files")
    rows = [
        [label, *own, *([own[0] / own[1]] if fixtures.beside else [])]
        for label, *own in zip(labels, *loads, strict=True)
    ]
    columns = ["Work", "This installation", *(["The other", "Ratio"] if fixtures.beside else [])]
    return Table("An empty room at 30 frames/s, in % of a core", columns, rows)


def _push_while_watching(fixtures: BenchFixtures, run: _Online) -> None:
    """Everyone is replaced, so that the whole gallery is sent."""
    board, others = run.board, run.daemon.folder / "others.gallery"
    write_gallery(others, Gallery(fixtures.models.fingerprint).with_people(fixtures.people(known=True)))
    words: list[str | Path] = ["push", "--force", "--gallery", others, "--device", board.device]
    words += ["--broker", str(board.broker), "--key", fixtures.scratch / "key"]

    def push() -> None:
        command_seconds(*words, XDG_CONFIG_HOME=str(run.daemon.folder))  # leaves the user's paired boards alone
        time.sleep(fixtures.repeats / 5)

    with RpcClient(board) as client, ThreadPoolExecutor(1) as laptop:
        pushed = laptop.submit(push)
        while not pushed.done():
            client.ask(PreviewRequest(), Picture)
            time.sleep(PICTURE_INTERVAL_S)
        pushed.result()


@contextmanager
def _online(
    fixtures: BenchFixtures, broker: BrokerConfig, gallery: Path, source: Path, python: str = sys.executable, **env: str
) -> Iterator[_Online]:
    """A daemon that plays `source` in a loop, with its own copy of the gallery."""
    device, key = f"bench-{secrets.token_hex(4)}", fixtures.scratch / "key"  # a new name has no retained status
    (fixtures.scratch / device).mkdir()
    own = shutil.copy(gallery, fixtures.scratch / device)
    board = Board(device, broker, read_key(key) if key.exists() else write_new_key(key), str(gallery))
    report, event, online_at = DeviceReport(), threading.Event(), []

    def receive(message: Message) -> None:
        if message.topic == topic(device, "event"):
            event.set()
        else:
            report.update(message, time.monotonic())
            online_at.extend([time.monotonic()] if report.online else [])

    options = ["--loop", "--broker", broker, "--device", device, "--source", source, "--gallery", own, "--key", key]
    with Connection(broker, receive) as listener:
        listener.subscribe(topic(device, "status"), topic(device, "event"))
        began = time.monotonic()
        with DaemonProcess(fixtures.scratch, *options, env=env, python=python) as daemon:
            yield _Online(daemon, board, daemon.wait_for(lambda: online_at, "come online")[0] - began, event)


@contextmanager
def _broker(folder: Path) -> Iterator[BrokerConfig]:
    if not Path("/proc/self/status").exists():
        raise DepthidError("The daemon can be measured only on Linux, since its figures are read from /proc.")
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


def _nanoseconds(pid: int) -> dict[int, int]:
    """The processor time of each thread."""
    return {int(t.name): int((t / "schedstat").read_text().split()[0]) for t in Path(f"/proc/{pid}/task").iterdir()}


def _loads(pid: int, before: dict[int, int], seconds: float) -> tuple[float, float]:
    """Percent of a core: for all other threads, and for the sensor's, which is the busiest besides the frame loop's."""
    loads = {thread: (spent - before.get(thread, 0)) / 1e7 / seconds for thread, spent in _nanoseconds(pid).items()}
    reading = max(load for thread, load in loads.items() if thread != pid)
    return sum(loads.values()) - reading, reading
