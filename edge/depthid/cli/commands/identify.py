"""`depthid identify`"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from depthid.cli.error_text import error_text
from depthid.cli.kernel_notice import warn_if_not_compiled
from depthid.cli.options import SOURCE_HELP, add_mirrored_option, add_source_options
from depthid.cli.remote import load_remote
from depthid.cli.sources import open_sources
from depthid.cli.table import format_row
from depthid.errors import DepthidError
from depthid.identity.face_result import FaceResult
from depthid.identity.gallery.store import read_roster
from depthid.identity.learning.anchor import views_in
from depthid.identity.learning.replay import ClipLearner
from depthid.identity.models import Models
from depthid.identity.occupant import Occupant
from depthid.identity.people import Member, Roster
from depthid.identity.pipeline import Recogniser
from depthid.identity.sighting import Sighting
from depthid.vision.face import WRONG_SIZE_ADVICE
from depthid.vision.source_check import SourceCheck

COLUMNS = ("frame", "ms", "track", "metres", "yaw", "pitch", "confidence", "best", "person")
WIDTHS = (-6, -5, -6, -4, -5, -10, 12, 0)  # after the first, which fits the frames' names; negative aligns right
LIVE_CHECK_FRAMES = 150  # a live source has no end, so it is also checked after about 5 s


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 1 if a source's faces show only with another unit, byte order, rotation or focal length."
    parser.add_argument("sources", metavar="SOURCE", nargs="+", help=SOURCE_HELP)
    gallery = parser.add_mutually_exclusive_group()
    gallery.add_argument("--gallery", type=Path, metavar="FILE", help="default: that of the paired boards, if any")
    gallery.add_argument("--no-gallery", action="store_true", help="only find faces, even on a paired laptop")
    parser.add_argument("--json", action="store_true", help="one line of JSON for each frame")
    parser.add_argument("--learn", action="store_true", help="learn from clip to clip as the daemon would, in memory")
    add_source_options(parser)
    add_mirrored_option(parser)


def run(args: argparse.Namespace) -> int:
    sources, models = open_sources(args), Models.load()
    gallery = None if args.no_gallery else args.gallery or _paired_gallery()
    if args.learn and not gallery:
        raise DepthidError("--learn adds views to people who are enrolled, so it needs a gallery. Give --gallery FILE.")
    roster = read_roster(gallery, models) if gallery else Roster.of()
    warn_if_not_compiled()
    pipeline = Recogniser(models, roster, args.rotation, skip_best=False)
    printer = _Printer([clip.name for clips in sources.values() for clip in clips], as_json=args.json)
    learner = ClipLearner(models, roster, views_in(gallery)) if gallery and args.learn else None
    misread = False
    for name, clips in sources.items():
        check, advised = SourceCheck(models.vision, args.rotation), False
        for clip in clips:
            pipeline.reset()
            if learner:
                learner.end_clip()
            for frame in clip.frames():
                start = time.perf_counter()
                sightings = pipeline.observe(frame)
                ms = 1000 * (time.perf_counter() - start)
                printer.show(frame.name, ms, sightings, pipeline.occupants, flush=clip.live)
                if learner:
                    learner.observe(sightings, frame.time)
                check.add(frame, [sighting.face for sighting in sightings])
                if clip.live and check.frames == LIVE_CHECK_FRAMES:
                    advised = _advise(name, check)
        misread |= advised or _advise(name, check)
    return int(misread)


def _paired_gallery() -> Path | None:
    """Finding faces needs no gallery, so nothing here is an error."""
    try:
        remote = load_remote()
        if not remote.paired_galleries():
            return None
        path = remote.gallery_path(None)
        if path.exists():
            return path
        cause = f"There is no gallery at {path} yet."
    except (DepthidError, OSError) as error:
        cause = error_text(error)
    print(f"Faces are found, but not named. {cause}", file=sys.stderr)
    return None


def _advise(name: str, check: SourceCheck) -> bool:
    """Says why a source gave no sound face, if it gave none. True if that is for a mistake which can be named."""
    sys.stdout.flush()
    if mistake := check.mistake():
        trouble = "The faces in {} are misread." if check.faces else "No face was found in {}."
        print(f"depthid: {trouble.format(name)} {mistake.advice}", file=sys.stderr)
    elif check.wrong_size:
        print(f"Many faces in {name} cannot be named. {WRONG_SIZE_ADVICE}", file=sys.stderr)
    elif not check.faces:
        print(f"No face was found in the {check.frames:,} frame{'s' * (check.frames != 1)} of {name}.", file=sys.stderr)
    return mistake is not None


class _Printer:
    """Prints each frame's faces as they come, as rows of a table or as a line of JSON."""

    def __init__(self, clip_names: Sequence[str], *, as_json: bool) -> None:
        self._clip_names, self._as_json = clip_names, as_json
        self._widths: list[int] = []

    def show(
        self, frame_name: str, ms: float, sightings: Sequence[Sighting], people: Sequence[Occupant], *, flush: bool
    ) -> None:
        if self._as_json:
            line = {"frame": frame_name, "ms": round(ms, 3), "faces": [asdict(FaceResult.of(s)) for s in sightings]}
            print(json.dumps(line | {"people": [_person_fields(person) for person in people]}), flush=flush)
            return
        if not self._widths:
            self._widths = [max(len(frame_name) + 2, *map(len, self._clip_names)), *WIDTHS]
            print(format_row(COLUMNS, self._widths))
        rows = [*map(_cells, sightings), *(_faceless_cells(person) for person in people if not person.sighting)]
        for cells in rows or [("",) * 6 + ("(no face)",)]:
            print(format_row((frame_name, f"{ms:.1f}", *cells), self._widths), flush=flush)


def _cells(sighting: Sighting) -> tuple[str, ...]:
    pose = sighting.face.pose
    yaw, pitch, _ = pose.angles()
    decision = _name(sighting.person) or f"({sighting.reason or ('unknown' if sighting.stranger else 'undecided')})"
    measures = f"{pose.distance:.2f}", f"{yaw:.0f}", f"{pitch:.0f}", f"{sighting.confidence:.4f}"
    return str(sighting.track), *measures, _name(sighting.best) or "", decision


def _faceless_cells(person: Occupant) -> tuple[str, ...]:
    return "", f"{person.distance_m:.2f}", "", "", "", "", f"(someone, {person.reason})"


def _person_fields(person: Occupant) -> dict[str, object]:
    head, track = [round(value, 3) for value in person.place.position], person.sighting and person.sighting.track
    return {"id": person.id, "head": head, "track": track, "reason": person.reason}


def _name(member: Member | None) -> str | None:
    return member.name if member else None
