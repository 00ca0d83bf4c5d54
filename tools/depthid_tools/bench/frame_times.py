"""Whole frames, from raw sensor values to events, beside PCL."""

import statistics
from collections.abc import Sequence
from functools import partial

from depthid.identity.people import Roster
from depthid.identity.pipeline import Pipeline
from depthid.sensors.frame import Frame
from depthid_tools.bench.fixtures import PEOPLE, BenchFixtures
from depthid_tools.bench.footage import three_abreast, with_noise
from depthid_tools.bench.timing import median_ms
from depthid_tools.harness.pcl import Pcl
from depthid_tools.reporting.report import Cell, Table

NOISY_FRAMES = 12
IDLE_STRETCH = 600  # frames, so that the rare searches of an unchanged room are averaged in


def frame_times(fixtures: BenchFixtures, pcl: Pcl | None) -> Table:
    before = pcl.face_ms() if pcl else None
    person, unknown, known = fixtures.footage.person, fixtures.people(), fixtures.people(known=True)
    room = with_noise(fixtures.footage.room, NOISY_FRAMES)
    clips = {
        "A tracked face, not enrolled, so fully described and matched": fixtures.frame_ms(person, unknown),
        "A tracked face, named": fixtures.frame_ms(person, known),
        "Three faces at once": fixtures.frame_ms(three_abreast(person, fixtures.face), unknown),
        "An empty, unchanged room with noise": fixtures.frame_ms(room, known, IDLE_STRETCH),
    }
    rows = [(label, f"{seen} seen, {named} named", ms) for label, (ms, seen, named) in clips.items()]
    pipeline = Pipeline(fixtures.models, Roster.of(known))
    for name, frames in fixtures.footage.scenes.items():
        times = first_frames_ms(pipeline, frames, fixtures.repeats)
        rows.append((f"A first frame: {name}, median of {len(times)}", "", statistics.median(times)))
        rows.append((f"A first frame: {name}, slowest", "", max(times)))
    columns = ["Frame", "Faces", "ms", "Frames/s"]
    cells: list[list[Cell]] = [[*row, 1000 / row[2]] for row in rows]
    if pcl and before:
        peer = min(before, pcl.face_ms())  # in its favour, should the machine have been busy
        cells = [[*own, peer / row[2]] for own, row in zip(cells, rows, strict=True)]
        cells.append(["PCL, on one cropped face", "", peer, 1000 / peer, 1.0])
        columns.append("Times PCL")
    return Table(f"Whole frames, {PEOPLE} people enrolled", columns, cells)


def first_frames_ms(pipeline: Pipeline, frames: Sequence[Frame], repeats: int) -> list[float]:
    def first(frame: Frame) -> None:
        pipeline.reset()
        pipeline.observe(frame)

    return [median_ms(partial(first, frame), min(repeats, 3)) for frame in frames]
