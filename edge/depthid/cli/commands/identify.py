"""`depthid identify`"""

import argparse
import json
import time
from pathlib import Path

from depthid.cli.options import SOURCE_HELP, add_source_options
from depthid.cli.table import format_row
from depthid.identity.gallery.store import read_roster
from depthid.identity.models import Models
from depthid.identity.people import Member, Roster
from depthid.identity.pipeline import Pipeline
from depthid.identity.sighting import Sighting
from depthid.sensors.sources import open_clips

COLUMNS = ("frame", "ms", "track", "metres", "yaw", "pitch", "confidence", "best", "person")
WIDTHS = (-6, -5, -6, -4, -5, -10, 12, 0)  # after the first, which fits the frames' names; negative aligns right


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", metavar="SOURCE", nargs="+", help=SOURCE_HELP)
    parser.add_argument("--gallery", type=Path, metavar="FILE", help="without one, faces are only found")
    parser.add_argument("--json", action="store_true", help="one line of JSON for each frame")
    add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    clips = [clip for source in args.sources for clip in open_clips(source, args.camera)]
    models = Models.load()
    roster = read_roster(args.gallery, models) if args.gallery else Roster.of()
    pipeline = Pipeline(models, roster, args.rotation, skip_best=False)
    widths: list[int] = []
    for clip in clips:
        pipeline.reset()
        for frame in clip.frames():
            start = time.perf_counter()
            sightings = pipeline.observe(frame)
            ms = 1000 * (time.perf_counter() - start)
            if args.json:
                line = {"frame": frame.name, "ms": round(ms, 3), "faces": [_fields(s) for s in sightings]}
                print(json.dumps(line), flush=clip.live)
                continue
            if not widths:
                widths = [max(len(frame.name) + 2, *(len(other.name) for other in clips)), *WIDTHS]
                print(format_row(COLUMNS, widths))
            for cells in [_cells(sighting) for sighting in sightings] or [("",) * 6 + ("(no face)",)]:
                print(format_row((frame.name, f"{ms:.1f}", *cells), widths), flush=clip.live)


def _fields(sighting: Sighting) -> dict[str, object]:
    yaw, pitch, roll = (round(angle, 1) for angle in sighting.face.pose.angles())
    return {
        "track": sighting.track,
        "nose": [round(value, 4) for value in sighting.face.pose.nose.tolist()],
        "yaw": yaw,
        "pitch": pitch,
        "roll": roll,
        "best": _name(sighting.best),
        "person": _name(sighting.person),
        "confidence": round(sighting.confidence, 6),
        "unknown": sighting.stranger,
        "reason": sighting.reason,
    }


def _cells(sighting: Sighting) -> tuple[str, ...]:
    pose = sighting.face.pose
    yaw, pitch, _ = pose.angles()
    decision = _name(sighting.person) or f"({sighting.reason or ('unknown' if sighting.stranger else 'undecided')})"
    measures = f"{pose.distance:.2f}", f"{yaw:.0f}", f"{pitch:.0f}", f"{sighting.confidence:.4f}"
    return str(sighting.track), *measures, _name(sighting.best) or "", decision


def _name(member: Member | None) -> str | None:
    return member.name if member else None
