"""`depthid gallery import` from PNG files, as a user runs it, in turns with another installation."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from depthid.sensors.formats.recording import write_clip
from depthid_tools.bench.fixtures import BenchFixtures
from depthid_tools.bench.footage import to_and_fro
from depthid_tools.harness.processes import DEPTHID, command_seconds
from depthid_tools.reporting.report import Cell, Table

IMPORTED_FRAMES = 60  # of each person


def import_rates(fixtures: BenchFixtures) -> Table:
    """As many people as there are repeats, and then ten times as many."""
    clip, pythons = fixtures.scratch / "imported", [sys.executable, *filter(None, [fixtures.beside])]
    write_clip(clip, to_and_fro(fixtures.footage.person, IMPORTED_FRAMES))
    rows = []
    for people, turns in ((fixtures.repeats, min(fixtures.repeats, 3)), (10 * fixtures.repeats, 1)):
        folder = Path(tempfile.mkdtemp(dir=fixtures.scratch))
        for number in range(people):
            (folder / str(number)).symlink_to(clip)
        runs = [[_seconds(python, folder) for python in pythons] for _ in range(turns)]
        for kind, clock in enumerate(("second", "second of processor time")):
            rates = [
                people * IMPORTED_FRAMES / statistics.median(run[kind] for run in own)
                for own in zip(*runs, strict=True)
            ]
            row: list[Cell] = [f"{people:,} folders of {IMPORTED_FRAMES}: frames a {clock}", *rates]
            rows.append([*row, rates[0] / rates[1]] if fixtures.beside else row)
    columns = ["Measure", "This installation", *(["The other", "Ratio"] if fixtures.beside else [])]
    return Table(f"Import from PNG files on {os.cpu_count()} cores, start-up included", columns, rows)


def _seconds(python: str, folder: Path) -> tuple[float, float]:
    """Elapsed, and of all processors together."""
    words = _import_words(python)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        before = os.times()
        elapsed = command_seconds(*words, folder, "--gallery", Path(scratch, "gallery"), python=python)
        after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return elapsed, spent or elapsed  # Windows does not count the time of child processes


@cache
def _import_words(python: str) -> list[str]:
    """The folders all show one face, which must be forced. 0.1.0 has no such guard, and calls the command `export`."""
    known = subprocess.run([python, *DEPTHID, "gallery", "import", "--help"], capture_output=True).returncode == 0
    return ["gallery", "import", "--force"] if known else ["gallery", "export"]
