"""Whole frames, from raw sensor values to events, beside PCL."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from depthid.identity.people import Person
from depthid.sensors.frame import Frame
from depthid_tools.bench.fixtures import PEOPLE, STRETCH, BenchFixtures
from depthid_tools.bench.footage import three_abreast, to_and_fro, with_noise
from depthid_tools.bench.frame_loop import FrameLoop
from depthid_tools.bench.timing import median_ms
from depthid_tools.harness.pcl import Pcl
from depthid_tools.reporting.report import Cell, Table

NOISY_FRAMES = 12
IDLE_STRETCH = 600  # frames, so that the rare searches of an unchanged room are averaged in


@dataclass(frozen=True)
class FrameTime:
    """How long the frames of one scene take."""

    mean_ms: float
    p99_ms: float | None = None
    faces: str = ""  # in the last frame


def frame_times(fixtures: BenchFixtures, pcl: Pcl | None) -> Table:
    before = pcl.face_ms() if pcl else None
    person, unknown, known = fixtures.footage.person, fixtures.people(), fixtures.people(known=True)
    room = with_noise(fixtures.footage.room, NOISY_FRAMES)
    times = {
        "A tracked face, not enrolled": clip_time(fixtures, person, unknown),
        "The same, matched in every frame": clip_time(fixtures, person, unknown, skip_best=False),
        "A tracked face, named": clip_time(fixtures, person, known),
        "Three faces, not enrolled": clip_time(fixtures, three_abreast(person, fixtures.face), unknown),
        "An empty room": clip_time(fixtures, room, known, IDLE_STRETCH),
    }
    loop = FrameLoop(fixtures.models, known)
    for name, frames in fixtures.footage.scenes.items():
        firsts = first_frames_ms(loop, frames, fixtures.repeats)
        label = f"A first frame of {name}"
        times[f"{label}, mean of {len(firsts)}"] = FrameTime(statistics.mean(firsts), float(np.percentile(firsts, 99)))
        times[f"{label}, the slowest"] = FrameTime(max(firsts))
    columns = ["Frame", "Faces", "Mean ms", "99th percentile, ms", "Frames/s"]
    rows: list[list[Cell]] = [[label, t.faces, t.mean_ms, t.p99_ms, 1000 / t.mean_ms] for label, t in times.items()]
    if pcl and before:
        peer = min(before, pcl.face_ms())  # in its favour, should the machine have been busy
        rows = [[*row, peer / own.mean_ms] for row, own in zip(rows, times.values(), strict=True)]
        rows.append(["PCL, on one cropped face", "", peer, None, 1000 / peer, 1.0])
        columns.append("Times PCL")
    return Table(f"Whole frames, {PEOPLE} people enrolled", columns, rows)


def clip_time(
    fixtures: BenchFixtures,
    frames: Sequence[Frame],
    people: Sequence[Person],
    stretch: int = STRETCH,
    *,
    skip_best: bool = True,
) -> FrameTime:
    """Once under way: the first stretch is not counted. The mean is that of the median stretch."""
    loop = FrameLoop(fixtures.models, people, skip_best=skip_best)
    clip = list(to_and_fro(frames, stretch * (fixtures.repeats + 1)))
    clock = [time.process_time()]
    for frame in clip:
        last = loop.observe(frame)
        clock.append(time.process_time())
    ms = 1000 * np.diff(clock).reshape(-1, stretch)[1:]
    faces = f"{len(last)} seen, {sum(bool(seen.person) for seen in last)} named"
    return FrameTime(float(np.median(ms.mean(1))), float(np.percentile(ms, 99)), faces)


def first_frames_ms(loop: FrameLoop, frames: Sequence[Frame], repeats: int) -> list[float]:
    def first(frame: Frame) -> None:
        loop.reset()
        loop.observe(frame)

    return [median_ms(partial(first, frame), min(repeats, 3)) for frame in frames]
