"""`depthid enroll`"""

import argparse
import json
import sys
from itertools import chain
from pathlib import Path

from depthid.cli.kernel_notice import warn_if_not_compiled
from depthid.cli.options import SOURCE_HELP, add_board_options, add_mirrored_option, add_source_options, gallery_from
from depthid.cli.progress import guided_views
from depthid.cli.remote import load_remote
from depthid.cli.sources import open_sources
from depthid.errors import DepthidError
from depthid.identity.enrolment.enrol import Enrolled, EnrolmentRequest
from depthid.identity.enrolment.from_sources import Collected, collect_views
from depthid.identity.enrolment.save import check_before_posing, enrol_into
from depthid.identity.gallery.manifest import check_name
from depthid.identity.models import Models
from depthid.sensors.clip import Clip


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("sources", metavar="SOURCE", nargs="*", help=f"{SOURCE_HELP}; with none, a paired board")
    parser.add_argument("--replace", action="store_true", help="drop the person's earlier views")
    parser.add_argument("--force", action="store_true", help="enrol even if the face does not fit the name")
    parser.add_argument("--never-name", action="store_true", help="a look-alike, who is always reported as unknown")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_source_options(parser)
    add_mirrored_option(parser)
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    name = check_name(args.name)
    if not args.sources:
        load_remote().enrol(args)
        return
    path = gallery_from(args)
    check_before_posing(path, name, never_name=args.never_name)
    sources, models = open_sources(args), Models.load()
    warn_if_not_compiled()
    collected = _collect(sources, models, args.rotation)
    request = EnrolmentRequest(name, collected.views, args.never_name)
    enrolled = enrol_into(path, models, request, replace=args.replace, force=args.force)
    enrolled = Enrolled(enrolled.person, (*collected.notices, *enrolled.notices))
    if args.json:
        print(json.dumps({**enrolled_fields(enrolled, path), "boards": []}))
    else:
        count, summary = len(enrolled.person.views), collected.summary and f"; {collected.summary}"
        print(f"{enrolled.person.member.name}: {count} view{'s' * (count > 1)} in {path}{summary}")
    for notice in enrolled.notices:
        print(notice, file=sys.stderr)


def enrolled_fields(enrolled: Enrolled, gallery: Path | str) -> dict[str, object]:
    member = enrolled.person.member
    return {
        "id": member.id,
        "name": member.name,
        "views": len(enrolled.person.views),
        "never_name": member.never_name,
        "gallery": str(gallery),
        "notices": enrolled.notices,
    }


def _collect(sources: dict[str, list[Clip]], models: Models, rotation: int) -> Collected:
    clips = list(chain(*sources.values()))
    if any(clip.live for clip in clips):
        if len(clips) > 1:
            raise DepthidError("A live sensor must be the only source. Enrol from the others afterwards.")
        return Collected(guided_views(models, clips[0], rotation), "", [])
    try:
        return collect_views(models, sources, rotation)
    except DepthidError as error:
        error.args = (f"{', '.join(sources)}: {error}",)
        raise
