"""Time and memory at ten times the usual size, to show up whatever grows faster than the job."""

from collections.abc import Callable, Sequence
from functools import partial

from depthid.identity.gallery.store import read_roster
from depthid.identity.people import MAX_VIEWS, Person
from depthid.sensors.frame import Frame
from depthid_tools.bench.fixtures import MANY_PEOPLE, PEOPLE, STRETCH, BenchFixtures
from depthid_tools.bench.footage import to_and_fro, widened
from depthid_tools.bench.frame_loop import FrameLoop
from depthid_tools.bench.timing import allocated_mb, median_ms
from depthid_tools.reporting.report import Cell, Table

Work = Callable[[], object]


def scaling(fixtures: BenchFixtures) -> Table:
    person, people = fixtures.footage.person, fixtures.people()
    rows, columns = person[0].values.shape
    wide, size = [widened(frame) for frame in person], f"{columns}x{rows} to 1280x720"

    def watch(frames: Sequence[Frame], enrolled: Sequence[Person], length: int = STRETCH) -> Work:
        def work() -> None:
            loop = FrameLoop(fixtures.models, enrolled)
            for frame in to_and_fro(frames, length):
                loop.observe(frame)

        return work

    def enrol(length: int) -> Work:
        return lambda: fixtures.enrol(to_and_fro(person, length))

    def load(count: int) -> Work:
        return partial(read_roster, fixtures.gallery(count), fixtures.models)

    usual, clip = watch(person, people), f"A clip of {STRETCH} frames"
    many_views = fixtures.people(views=10 * MAX_VIEWS)
    jobs: list[tuple[str, str, Work, Work]] = [
        (clip, f"to {10 * STRETCH} frames", usual, watch(person, people, 10 * STRETCH)),
        (clip, f"{PEOPLE} to {10 * PEOPLE} people", usual, watch(person, fixtures.people(10 * PEOPLE))),
        (clip, f"{PEOPLE} to {MANY_PEOPLE:,} people", usual, watch(person, fixtures.people(MANY_PEOPLE))),
        (clip, f"{MAX_VIEWS} to {10 * MAX_VIEWS} views each", usual, watch(person, many_views)),
        (clip, size, usual, watch(wide, people)),
        ("A first frame", size, watch(person, people, 1), watch(wide, people, 1)),
        (f"Enrolling from {STRETCH} frames", f"to {10 * STRETCH} frames", enrol(STRETCH), enrol(10 * STRETCH)),
        ("Opening a gallery", f"{PEOPLE} to {10 * PEOPLE} people", load(PEOPLE), load(10 * PEOPLE)),
    ]
    lines: list[Sequence[Cell]] = []
    for label, growth, *works in jobs:
        small, large = (median_ms(work, max(1, fixtures.repeats // 5)) for work in works)
        lines.append((label, growth, small, large, large / small, *(allocated_mb(work)[1] for work in works)))
    return Table("Growth", ["Job", "Grown", "ms", "Then ms", "Factor", "Peak MB", "Then peak MB"], lines)
