"""Opens the sources that a command is given."""

import argparse
from pathlib import Path

from depthid.sensors.clip import Clip
from depthid.sensors.formats.frame_file import ending_of
from depthid.sensors.sources import open_clips
from depthid.sensors.stream import STANDARD_INPUT


def open_sources(args: argparse.Namespace) -> dict[str, list[Clip]]:
    """The clips of each source, under a name for messages, in the order given.

    A run of frame files from one folder, as `clip/*.png` gives, counts as one source.
    """
    runs: list[list[str]] = []
    for source in args.sources:
        if runs and _frame_folder(source) and _frame_folder(source) == _frame_folder(runs[-1][0]):
            runs[-1].append(source)
        else:
            runs.append([source])
    opened: dict[str, list[Clip]] = {}
    for run in runs:
        name = source_name(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}"
        while name in opened:
            name += " (again)"
        opened[name] = [clip for source in run for clip in open_clips(source, args.camera, args.mirrored)]
    return opened


def source_name(source: str) -> str:
    return "standard input" if source == STANDARD_INPUT else source


def _frame_folder(source: str) -> Path | None:
    path = Path(source)
    return path.parent if ending_of(path.name) and path.is_file() else None
