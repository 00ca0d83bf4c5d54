"""Short commands as a user runs them, and what a gallery costs."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from depthid.identity.gallery.store import read_roster
from depthid.identity.match import Matcher
from depthid.sensors.formats.recording import write_clip
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, BenchFixtures
from depthid_tools.bench.footage import to_and_fro
from depthid_tools.bench.timing import allocated_mb
from depthid_tools.harness.processes import command_seconds
from depthid_tools.reporting.report import Cell, Table

IMPORTED_FRAMES = 60  # of each person; as many people as there are repeats


def command_times(fixtures: BenchFixtures) -> Table:
    def typical_s(*words: str | Path) -> float:
        return statistics.median(command_seconds(*words) for _ in range(fixtures.repeats))

    folder = fixtures.scratch / "people"
    write_clip(folder / "0", to_and_fro(fixtures.footage.person, IMPORTED_FRAMES))
    for number in range(1, fixtures.repeats):
        (folder / str(number)).symlink_to("0")
    import_s = command_seconds("gallery", "import", folder, "--force", "--gallery", fixtures.scratch / "new.gallery")
    large = fixtures.gallery(MANY_PEOPLE)
    held_mb, _ = allocated_mb(lambda: Matcher(fixtures.models, read_roster(large, fixtures.models)))
    rows: list[Sequence[Cell]] = [
        ("depthid --help", typical_s("--help"), "s"),
        (f"gallery list, {PEOPLE} people", typical_s("gallery", "list", "--gallery", fixtures.gallery(PEOPLE)), "s"),
        (f"gallery list, {MANY_PEOPLE:,} people", typical_s("gallery", "list", "--gallery", large), "s"),
        ("gallery import from PNG files, start-up included", fixtures.repeats * IMPORTED_FRAMES / import_s, "frames/s"),
        ("A person in memory", 1000 * held_mb / MANY_PEOPLE, "KB"),
        ("A person on disk", large.stat().st_size / 1000 / MANY_PEOPLE, "KB"),
    ]
    return Table("Commands and galleries", ["Measure", "Value", "Unit"], rows)
