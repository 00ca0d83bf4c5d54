"""Times the whole `depthid push` command against running daemons and mosquitto, on loopback. Linux only."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.sources import open_clips
from depthid.service.rpc.keys import write_new_key
from depthid_tools.bench import push_daemon
from depthid_tools.bench.fixtures import forced_people
from depthid_tools.harness.processes import DaemonProcess, Mosquitto, command_seconds
from depthid_tools.reporting.report import Cell, Table

SIZES = (20, 1000)
FLEET = 20
SETTLED_FRAMES = 60  # before a push, by which memory has stopped growing
AFTER_PUSH_S = 0.5  # frames and memory are followed for this long after it
COLUMNS = ("Push", "MB", "Seconds", "Frames/s before", "Frames/s during", "Longest gap, ms", "Peak growth, MB")


class _Testbed:
    def __init__(self, folder: Path, broker_url: str) -> None:
        self.folder, self.broker_options = folder, ["--broker", broker_url, "--key", str(folder / "key")]
        write_new_key(folder / "key")

    def seconds(self, *words: str | Path) -> float:
        return command_seconds(*words, XDG_CONFIG_HOME=str(self.folder))  # leaves the user's paired boards alone

    def daemon(self, device: str, clip: Path) -> DaemonProcess:
        options = ["--loop", "--device", device, "--source", clip, "--gallery", self.folder / device / "gallery"]
        return DaemonProcess(self.folder, *options, *self.broker_options, program=("-m", push_daemon.__name__))


def push_figures(demo: Path, sizes: Sequence[int] = SIZES, fleet: int = FLEET) -> Table:
    """`demo` holds people/, whose views are copied to fill the galleries, and one of whom stays in view."""
    models = Models.load()
    views = [(person.views * MAX_VIEWS)[:MAX_VIEWS] for person in import_people(models, demo / "people", None, ())]
    rows = []
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(scratch) as broker:
        bench = _Testbed(Path(scratch), broker.url)
        clip = min((demo / "people").iterdir())
        for size in sizes:
            first, second = (bench.folder / f"{size}-{turn}.gallery" for turn in "ab")
            for path in (first, second):
                copies = forced_people(models, islice(cycle(views), size))
                write_gallery(path, Gallery(models.fingerprint).with_people(copies))
            with bench.daemon(f"for-{size}", clip) as daemon:
                _wait_for_frames(daemon, 1)
                rows.append([f"{size:,} people", *_one_push(bench, f"for-{size}", daemon, first)])
                rows.append([f"{size:,} others in their place", *_one_push(bench, f"for-{size}", daemon, second)])
        smallest = bench.folder / f"{sizes[0]}-a.gallery"
        rows.append(_many_boards(bench, f"{sizes[0]:,} people to {fleet} boards", smallest, clip, fleet))
    return Table("Pushes on loopback, with simulated people", COLUMNS, rows)


def _one_push(bench: _Testbed, device: str, daemon: DaemonProcess, gallery: Path) -> list[Cell]:
    _wait_for_frames(daemon, len(_frame_times(daemon)) + SETTLED_FRAMES)
    Path(f"/proc/{daemon.process.pid}/clear_refs").write_text("5")  # starts the peak afresh
    resting_mb, began = daemon.peak_mb(), time.monotonic()
    seconds = bench.seconds("push", "--force", "--gallery", gallery, "--device", device, *bench.broker_options)
    time.sleep(AFTER_PUSH_S)
    growth_mb, times = daemon.peak_mb() - resting_mb, np.array(_frame_times(daemon))
    gaps, during = np.diff(times), times[1:] > began
    rates = [round(1 / float(part.mean()), 1) for part in (gaps[~during][-SETTLED_FRAMES // 2 :], gaps[during])]
    longest_ms = round(1000 * float(gaps[during].max()))
    return [_size_mb(gallery), round(seconds, 2), *rates, longest_ms, round(growth_mb, 1)]


def _many_boards(bench: _Testbed, title: str, gallery: Path, clip: Path, count: int) -> list[Cell]:
    """They share this machine's cores, so each looks at a small, empty room."""
    frame, room = next(open_clips(clip)[0].frames()), bench.folder / "room"
    write_clip(room, [replace(frame, values=np.zeros((48, 64), np.uint16))] * 30)
    with ExitStack() as running:
        for device in (f"board{number}" for number in range(count)):
            _wait_for_frames(running.enter_context(bench.daemon(device, room)), 1)
            bench.seconds("pair", "--gallery", gallery, "--device", device, *bench.broker_options)
        seconds = bench.seconds("push", "--all")
    return [title, _size_mb(gallery), round(seconds, 2), None, None, None, None]


def _size_mb(path: Path) -> float:
    return round(path.stat().st_size / 1e6, 1)


def _frame_times(daemon: DaemonProcess) -> list[float]:
    return [float(line) for line in re.findall(r"^[\d.]+\n", daemon.log, re.MULTILINE)]


def _wait_for_frames(daemon: DaemonProcess, count: int) -> None:
    daemon.wait_for(lambda: len(_frame_times(daemon)) >= count, "process frames")
