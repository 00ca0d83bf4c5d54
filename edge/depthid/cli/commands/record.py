"""`depthid record`"""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from depthid.cli.options import SOURCE_HELP, add_mirrored_option, add_source_options
from depthid.sensors.clip import Clip
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips

LIVE_SECONDS = 10.0  # a forgotten recording would fill an SD card within hours


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a new or empty folder")
    parser.add_argument("--seconds", type=positive, help=f"stop after this long (a sensor: {LIVE_SECONDS:g})")
    parser.add_argument("--frames", type=positive, help="stop after this many")
    add_source_options(parser)
    add_mirrored_option(parser)
    parser.epilog = "Saves 16-bit PNG frames and their camera.toml. Ctrl-C stops early and keeps them."


def run(args: argparse.Namespace) -> None:
    clips = open_clips(args.source, args.camera, args.mirrored)
    seconds = args.seconds or (LIVE_SECONDS if clips[0].live and not args.frames else math.inf)
    if clips[0].live:
        print("Recording. Ctrl-C stops early.", file=sys.stderr)
    for clip in clips:
        folder = args.folder / Path(clip.name).relative_to(args.source) if len(clips) > 1 else args.folder
        frames = (frame.turned(args.rotation) for frame in _first(clip, seconds, args.frames or math.inf))
        count = write_clip(folder, frames)
        print(f"Saved {count} frame{'s' * (count != 1)} in {folder}")


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def _first(clip: Clip, seconds: float, max_frames: float) -> Iterator[Frame]:
    start = math.inf
    with closing(clip.frames()) as frames:
        for count, frame in enumerate(frames, 1):
            start = min(start, frame.time)
            if frame.time - start >= seconds:
                return
            yield frame
            if count >= max_frames:
                return
