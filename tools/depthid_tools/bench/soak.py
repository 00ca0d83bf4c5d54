"""Runs the daemon for a very long clip while its sensor, broker and gallery misbehave, and watches what it holds."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from depthid.errors import DepthidError
from depthid.identity.enrolment.enrol import EnrolmentRequest
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.enrolment.save import enrol_into
from depthid.identity.gallery.store import edit_gallery
from depthid.identity.models import Models
from depthid_tools.bench import soak_daemon
from depthid_tools.bench.soak_daemon import SAMPLES, STOPS, ResourceSample
from depthid_tools.harness.processes import Mosquitto
from depthid_tools.reporting.report import Table

FRAMES = 500_000
MIN_FRAMES = 1000
ROUND = 20  # samples in which every fault happens once; growth counts from the end of the first round


def soak(demo: Path, frames: int = FRAMES) -> Table:
    """`demo` holds people/ to enrol and visit/ to play again and again. Linux only."""
    if frames < MIN_FRAMES:
        raise DepthidError(f"A soak takes at least {MIN_FRAMES} frames.")
    models = Models.load()
    people = import_people(models, demo / "people", None, ())
    removed = people[-1]
    began = time.monotonic()
    samples: list[ResourceSample] = []
    logged: Counter[str] = Counter()
    logged_bytes = 0
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(scratch) as broker:
        path = Path(scratch, "soak.gallery")
        edit_gallery(path, models, lambda gallery: gallery.with_people(people))
        faults: dict[int, Callable[[], object]] = {
            2: broker.stop,
            4: broker.start,
            8: broker.freeze,
            13: broker.thaw,
            15: lambda: edit_gallery(path, models, lambda gallery: gallery.without(gallery.named(removed.member.name))),
            17: lambda: enrol_into(path, models, EnrolmentRequest(removed.member.name, removed.views)),
        }
        for line in _run([broker.url, str(path), str(demo / "visit"), str(frames)]):
            if line.startswith("{"):
                samples.append(msgspec.json.decode(line, type=ResourceSample))
                samples[-1].written_bytes -= logged_bytes
                faults.get(len(samples) % ROUND, lambda: None)()
            else:
                logged.update(events=" on track " in line, connections=line.startswith("Connected"))
            logged_bytes += len(line.encode())
    settled, last = samples[ROUND - 1], samples[-1]
    rows: list[list[str | int | float]] = [
        ["Frames", last.frames],
        ["Minutes", round((time.monotonic() - began) / 60, 1)],
        ["Events", logged["events"]],
        ["Sensor stops", STOPS],
        ["Broker kills, freezes and gallery removals, each", SAMPLES // ROUND],
        ["Connections made", logged["connections"]],
        ["Growth of anonymous memory after the first tenth, MB", round(last.memory_mb - settled.memory_mb, 1)],
        ["Highest growth on the way, MB", round(max(s.memory_mb for s in samples[ROUND:]) - settled.memory_mb, 1)],
        ["Bytes written to files after the first tenth", last.written_bytes - settled.written_bytes],
    ]
    return Table("Soak, on simulated frames", ["Measure", "Value"], rows)


def _run(arguments: list[str]) -> Iterator[str]:
    """The daemon's samples and log, which a pipe keeps off the disk."""
    command = [sys.executable, "-m", soak_daemon.__name__, *arguments]
    line = ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as daemon:
        for line in daemon.stdout or ():
            yield line
    if daemon.returncode:
        raise DepthidError(f"The daemon did not survive the soak: {line.strip()}")
