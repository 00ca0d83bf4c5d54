"""`depthid gallery import`. What it needs is imported when it runs, since `gallery list` loads this module too."""

import argparse
import sys
from pathlib import Path

from depthid.cli.kernel_notice import warn_if_not_compiled
from depthid.cli.options import add_mirrored_option, add_source_options
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.manifest import Manifest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--prune", action="store_true", help="remove the people who have no sub-folder")
    parser.add_argument("--replace", action="store_true", help="drop the earlier views of those who have one")
    parser.add_argument(
        "--force", action="store_true", help="import even if faces do not fit their names, or most people are pruned"
    )
    add_source_options(parser)
    add_mirrored_option(parser)


def run(path: Path, args: argparse.Namespace) -> Manifest:
    """Imports `args.folder` into the gallery at `path`, and returns that gallery's new manifest."""
    from depthid.identity.enrolment.enrol import Enrolled
    from depthid.identity.enrolment.folder_import import FolderImport
    from depthid.identity.gallery.model import Gallery
    from depthid.identity.gallery.store import edit_gallery
    from depthid.identity.models import Models
    from depthid.identity.people import Person

    models = Models.load()
    folders = FolderImport(models, args.folder)
    warn_if_not_compiled()
    replacing = args.replace and path.exists()
    if path.exists():
        read_manifest(path)  # better to learn of damage before the slow part
    for count, _ in enumerate(folders.read(args.camera, args.rotation, mirrored=args.mirrored, on_all_cores=True), 1):
        if sys.stderr.isatty():
            end = "\n" if count == len(folders.folders) else ""
            print(f"\rRead {count:,} of {len(folders.folders):,} folders", end=end, file=sys.stderr, flush=True)
    results: list[tuple[Enrolled, str]] = []
    absent: list[Person] = []

    def change(gallery: Gallery) -> Gallery:
        results.extend(folders.enrol(gallery.people, prune=args.prune, replace=args.replace, force=args.force))
        absent.extend(folders.absent(gallery.people))
        return gallery.without(*(absent if args.prune else ())).with_people(one.person for one, _ in results)

    after = edit_gallery(path, models, change, force=args.force)
    for enrolled, left_out in results:
        count = len(enrolled.person.views)
        print(f"{enrolled.person.member.name}: {count} view{'s' * (count > 1)}; {left_out}", flush=True)
        for notice in enrolled.notices:
            print(notice, file=sys.stderr)
    if absent:
        outcome = "Removed" if args.prune else "Kept (--prune would remove)"
        print(f"{outcome}, with no folder in {args.folder}: {summary([person.member.name for person in absent])}.")
    if replacing or (absent and args.prune):
        print('"depthid gallery undo" brings back what this dropped.')
    return after.manifest
