"""`depthid enroll`"""

import argparse
import sys

from depthid.cli.options import SOURCE_HELP, add_board_options, add_source_options, gallery_from
from depthid.cli.progress import guided_views
from depthid.cli.remote import load_remote
from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest
from depthid.identity.enrolment.save import check_before_posing, enrol_into
from depthid.identity.gallery.manifest import check_name
from depthid.identity.models import Models
from depthid.identity.people import View
from depthid.sensors.sources import open_clips


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("sources", metavar="SOURCE", nargs="*", help=f"{SOURCE_HELP}; with none, a paired board")
    parser.add_argument("--replace", action="store_true", help="drop the person's earlier views")
    parser.add_argument("--force", action="store_true", help="enrol even if the face does not fit the name")
    parser.add_argument("--never-name", action="store_true", help="a look-alike, who is always reported as unknown")
    add_source_options(parser)
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    name = check_name(args.name)
    if not args.sources:
        load_remote().enrol(args)
        return
    path, models = gallery_from(args), Models.load()
    check_before_posing(path, name, never_name=args.never_name)
    views, summary = _views(args, models)
    request = EnrolmentRequest(name, views, args.never_name)
    enrolled = enrol_into(path, models, request, replace=args.replace, force=args.force)
    count = len(enrolled.person.views)
    print(f"{enrolled.person.member.name}: {count} view{'s' * (count > 1)} in {path}{summary}")
    for notice in enrolled.notices:
        print(notice, file=sys.stderr)


def _views(args: argparse.Namespace, models: Models) -> tuple[tuple[View, ...], str]:
    clips = [clip for source in args.sources for clip in open_clips(source, args.camera)]
    if any(clip.live for clip in clips):
        if len(clips) > 1:
            raise DepthidError("A live sensor must be the only source. Enrol from the others afterwards.")
        return guided_views(models, clips[0], args.rotation), ""
    collector = ViewCollector(models)
    collector.watch(clips, args.rotation)
    try:
        return collector.usable_views(), f"; {collector.summary()}"
    except DepthidError as error:
        error.args = (f"{', '.join(args.sources)}: {error}",)
        raise
