"""Runs on the emulated Pi while qemu logs each block of code executed, and keeps the parts of the log that matter.

Arguments: the folder for the logs, a gallery, a clip with one face in view, and a frame of an empty room.
"""

import os
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

from depthid.identity.gallery.store import read_gallery
from depthid.identity.models import Models
from depthid.identity.people import Member, Person, Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.sources import open_clips, read_frame

PEOPLE = 20
folder, gallery, clip, room = map(Path, sys.argv[1:])
# qemu shares this process's files, so its log can be pointed elsewhere from here.
(log,) = (int(entry.name) for entry in Path("/proc/self/fd").iterdir() if entry.resolve() == Path("/dev/zero"))
nowhere = os.dup(log)


def trace(name, frames, faces):
    with (folder / f"{len(frames)} {name}.log").open("wb") as file:
        os.dup2(file.fileno(), log)
        found = [len(pipeline.observe(frame)) for frame in frames]
        os.dup2(nowhere, log)
    assert set(found) == {faces}, f"{name}: found {found} faces"


def skip(frames):
    for frame in frames:
        pipeline.observe(frame)


models = Models.load()
enrolled = read_gallery(gallery, models).people
people = [Person(Member(f"{n:x}", str(n)), enrolled[n % len(enrolled)].views) for n in range(PEOPLE)]
pipeline = Recogniser(models, Roster.of(people))
frames = list(islice(open_clips(clip)[0].frames(), 34))  # 24 tracked ones hold whole periods of both searches
skip(frames[:2])  # first calls set things up
pipeline.reset()
trace("First frame, with a full search", frames[:1], 1)
skip(frames[1:10])
trace("Tracked face", frames[10:], 1)
pipeline.reset()
empty = read_frame(room)
frames = [replace(empty, time=n / 30) for n in range(1024)]
skip(frames[:512])  # searches have backed off by then
trace("Empty room", frames[512:], 0)
(folder / "maps").write_text(Path("/proc/self/maps").read_text())
