"""Times the whole `depthid push` command against running daemons and mosquitto, on loopback. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, Person
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.sources import open_clips
from depthid.service.rpc.keys import write_new_key
from depthid_tools.bench import push_daemon
from depthid_tools.bench.daemon import peak_mb
from depthid_tools.bench.fixtures import forced_people
from depthid_tools.bench.soak import Mosquitto
from depthid_tools.harness.embedded_broker import LOOPBACK
from depthid_tools.reporting.report import Cell, Table

SIZES = (20, 1000)
FLEET = 20
SETTLED_FRAMES = 60  # before a push, by which memory has stopped growing
AFTERMATH_S = 0.5  # frames and memory are followed for this long after it
TIMEOUT_S = 120.0
COLUMNS = ("Push", "MB", "Seconds", "Frames/s before", "Frames/s during", "Longest gap, ms", "Peak growth, MB")


class _Bench:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.key = folder, folder / "key"
        self.reach = ["--broker", f"mqtt://{LOOPBACK}:{port}", "--key", str(self.key)]
        self._environment = os.environ | {"XDG_CONFIG_HOME": str(folder)}  # leaves the user's paired boards alone
        write_new_key(self.key)

    def seconds(self, *words: str | Path) -> float:
        began = time.monotonic()
        command = [sys.executable, "-m", "depthid", *words]
        ended = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if ended.returncode:
            raise DepthidError(f"The benchmark's {words[0]} failed: {ended.stderr.strip()}")
        return time.monotonic() - began

    @contextmanager
    def daemon(self, device: str, clip: Path) -> Iterator[int]:
        """Its process id, once frames flow."""
        options = ["--device", device, "--source", str(clip), "--gallery", str(self.folder / device / "gallery")]
        command = [sys.executable, "-m", push_daemon.__name__, "run", "--loop", *options, *self.reach]
        with (
            (self.folder / f"{device}.frames").open("w") as times,
            subprocess.Popen(command, stdout=times, stderr=subprocess.DEVNULL) as process,
        ):
            try:
                _until(lambda: bool(self.frame_times(device)))
                yield process.pid
            finally:
                process.kill()

    def frame_times(self, device: str) -> list[float]:
        return [float(line) for line in (self.folder / f"{device}.frames").read_text().split("\n")[:-1]]


def push_figures(demo: Path, sizes: Sequence[int] = SIZES, fleet: int = FLEET) -> Table:
    """`demo` holds people/, whose views are copied to fill the galleries, and one of whom stays in view."""
    models = Models.load()
    people = import_people(models, demo / "people", None, ())
    rows = []
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto()) as broker:
        bench = _Bench(Path(scratch), broker.port)
        clip = min((demo / "people").iterdir())
        for size in sizes:
            first, second = (bench.folder / f"{size}-{turn}.gallery" for turn in "ab")
            for path in (first, second):
                write_gallery(path, Gallery(models.fingerprint).with_people(_copies(models, people, size)))
            with bench.daemon(f"for-{size}", clip) as pid:
                rows.append([f"{size:,} people", *_one_push(bench, f"for-{size}", pid, first)])
                rows.append([f"{size:,} others in their place", *_one_push(bench, f"for-{size}", pid, second)])
        smallest = bench.folder / f"{sizes[0]}-a.gallery"
        rows.append(_many_boards(bench, f"{sizes[0]:,} people to {fleet} boards", smallest, clip, fleet))
    return Table("Pushes on loopback, with simulated people", COLUMNS, rows)


def _one_push(bench: _Bench, device: str, pid: int, gallery: Path) -> list[Cell]:
    settled = len(bench.frame_times(device)) + SETTLED_FRAMES
    _until(lambda: len(bench.frame_times(device)) >= settled)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # starts the peak afresh
    resting_mb, began = peak_mb(pid), time.monotonic()
    seconds = bench.seconds("push", "--force", "--gallery", gallery, "--device", device, *bench.reach)
    time.sleep(AFTERMATH_S)
    growth_mb, times = peak_mb(pid) - resting_mb, np.array(bench.frame_times(device))
    gaps, during = np.diff(times), times[1:] > began
    rates = [round(1 / float(part.mean()), 1) for part in (gaps[~during][-SETTLED_FRAMES // 2 :], gaps[during])]
    longest_ms = round(1000 * float(gaps[during].max()))
    return [_size_mb(gallery), round(seconds, 2), *rates, longest_ms, round(growth_mb, 1)]


def _many_boards(bench: _Bench, title: str, gallery: Path, clip: Path, count: int) -> list[Cell]:
    """They share this machine's cores, so each looks at a small, empty room."""
    frame, room = next(open_clips(clip)[0].frames()), bench.folder / "room"
    write_clip(room, [replace(frame, values=np.zeros((48, 64), np.uint16))] * 30)
    with ExitStack() as running:
        for device in (f"board{number}" for number in range(count)):
            running.enter_context(bench.daemon(device, room))
            bench.seconds("pair", "--gallery", gallery, "--device", device, *bench.reach)
        seconds = bench.seconds("push", "--all")
    return [title, _size_mb(gallery), round(seconds, 2), None, None, None, None]


def _copies(models: Models, people: Sequence[Person], count: int) -> list[Person]:
    return forced_people(models, ((person.views * MAX_VIEWS)[:MAX_VIEWS] for person in islice(cycle(people), count)))


def _size_mb(path: Path) -> float:
    return round(path.stat().st_size / 1e6, 1)


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise DepthidError('The benchmark\'s daemon gives no frames. See whether "depthid demo" runs.')
        time.sleep(0.05)
