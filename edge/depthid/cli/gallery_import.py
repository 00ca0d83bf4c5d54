"""`depthid gallery import`. What it needs is imported when it runs, since `gallery list` loads this module too."""

import argparse
from pathlib import Path

from depthid.cli.source_options import add_source_options
from depthid.identity.gallery_changes import summary
from depthid.identity.gallery_index import Index


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--prune", action="store_true", help="remove the people who have no sub-folder")
    add_source_options(parser)


def run(path: Path, args: argparse.Namespace) -> Index:
    """Imports `args.folder` into the gallery at `path`, and returns that gallery's new index."""
    from depthid.identity.export import export_people
    from depthid.identity.gallery import Gallery
    from depthid.identity.gallery_file import edit_gallery, read_gallery
    from depthid.identity.models import Models

    models = Models.load()
    before = read_gallery(path, models) if path.exists() else Gallery(models.fingerprint)
    people = export_people(models, args.folder, args.camera, before.people, rotation=args.rotation)
    exported = {person.member.id for person in people}
    others = [person for person in before.people if person.member.id not in exported]
    leaving = others if args.prune else []
    after = edit_gallery(path, models, lambda gallery: gallery.without(*leaving).with_people(people))
    if others:
        fate = "Removed" if args.prune else "Kept (--prune would remove)"
        print(f"{fate}, with no folder in {args.folder}: {summary([person.member.name for person in others])}.")
    return after.index
