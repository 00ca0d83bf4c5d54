"""Short commands as a user runs them, and what a gallery costs."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from depthid.identity.gallery.store import read_roster
from depthid.identity.match import Matcher
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, BenchFixtures
from depthid_tools.bench.timing import allocated_mb
from depthid_tools.harness.processes import command_seconds
from depthid_tools.reporting.report import Cell, Table


def command_times(fixtures: BenchFixtures) -> Table:
    def typical_s(*words: str | Path) -> float:
        return statistics.median(command_seconds(*words) for _ in range(fixtures.repeats))

    large = fixtures.gallery(MANY_PEOPLE)
    held_mb, _ = allocated_mb(lambda: Matcher(fixtures.models, read_roster(large, fixtures.models)))
    rows: list[Sequence[Cell]] = [
        ("depthid --help", typical_s("--help"), "s"),
        (f"gallery list, {PEOPLE} people", typical_s("gallery", "list", "--gallery", fixtures.gallery(PEOPLE)), "s"),
        (f"gallery list, {MANY_PEOPLE:,} people", typical_s("gallery", "list", "--gallery", large), "s"),
        ("A person in memory", 1000 * held_mb / MANY_PEOPLE, "KB"),
        ("A person on disk", large.stat().st_size / 1000 / MANY_PEOPLE, "KB"),
    ]
    return Table("Commands and galleries", ["Measure", "Value", "Unit"], rows)
