"""Shows the progress of a guided enrolment on the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from depthid.cli.sources import source_name
from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.directions import DIRECTIONS
from depthid.identity.enrolment.errors import MisreadFramesError
from depthid.identity.enrolment.guide import Guide, Progress, shortfall
from depthid.identity.models import Models
from depthid.identity.people import Roster, View
from depthid.identity.pipeline import Recogniser
from depthid.sensors.clip import Clip
from depthid.vision.source_check import SourceCheck


@contextmanager
def progress_line() -> Iterator[Callable[[Progress], None]]:
    """Shows coverage and the hint on stderr: on one line of a terminal, or else a line for each change."""
    shown = ""

    def show(progress: Progress) -> None:
        nonlocal shown
        marks = "  ".join(f"[{'x' if direction in progress.covered else ' '}] {direction}" for direction in DIRECTIONS)
        if (line := f"{marks}  {progress.hint}") != shown:
            # Padded rather than erased, which Windows' console would print as text.
            text = f"\r{line:{len(shown)}}" if sys.stderr.isatty() else f"{line}\n"
            print(text, end="", file=sys.stderr, flush=True)
            shown = line

    try:
        yield show
    finally:
        if shown and sys.stderr.isatty():
            print(file=sys.stderr)


def guided_views(models: Models, clip: Clip, rotation: int = 0) -> tuple[View, ...]:
    """Guides someone in front of this machine's own sensor."""
    pipeline, guide = Recogniser(models, Roster.of(), rotation=rotation), None
    check = SourceCheck(models.vision, rotation)
    with progress_line() as show:
        for frame in clip.frames():
            sightings = pipeline.observe(frame)
            check.add(frame, [sighting.face for sighting in sightings])
            guide = guide or Guide(lambda: ViewCollector(models), frame.time)
            guide.see(sightings, frame.time)
            show(guide.progress)
            if guide.over(frame.time):
                break
    if guide is None:
        raise DepthidError(f"No frames came from {source_name(clip.name)}.")
    if mistake := check.mistake():
        raise MisreadFramesError(f"The frames of {source_name(clip.name)} cannot be enrolled. {mistake.advice}")
    views = guide.views()
    if notice := shortfall(guide.covered):
        print(notice, file=sys.stderr)
    return views
