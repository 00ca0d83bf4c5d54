"""`depthid gallery`. Listing reads only the index, so what the other actions need is imported when they run."""

import argparse
import sys
from pathlib import Path

import msgspec

from depthid.cli.source_options import add_source_options
from depthid.identity.gallery_changes import summary
from depthid.identity.gallery_format import read_index
from depthid.identity.gallery_index import Index, check_name
from depthid.service.remote.boards import add_gallery_option, gallery_path


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    export = actions.add_parser("export", help="enrol everyone in a folder that has one sub-folder per person")
    export.add_argument("folder", type=Path, metavar="FOLDER")
    export.add_argument("--prune", action="store_true", help="remove the people who have no sub-folder")
    add_source_options(export)

    listing = actions.add_parser("list", help="show who is enrolled")
    listing.add_argument("--json", action="store_true")

    remove = actions.add_parser("remove", help="forget people")
    remove.add_argument("names", nargs="+", metavar="NAME")

    rename = actions.add_parser("rename", help="change a person's name")
    rename.add_argument("old", metavar="NAME")
    rename.add_argument("new", metavar="NEW_NAME")

    for action, carry_out in ((export, _export), (listing, _list), (remove, _remove), (rename, _rename)):
        add_gallery_option(action)
        action.set_defaults(carry_out=carry_out)


def run(args: argparse.Namespace) -> None:
    args.carry_out(gallery_path(args.gallery), args)


def _export(path: Path, args: argparse.Namespace) -> None:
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
    print(_totals(path, after.index))


def _list(path: Path, args: argparse.Namespace) -> None:
    index = read_index(path)
    entries = sorted(index.people, key=lambda entry: entry.name.casefold())
    if notice := index.set_aside(index.models):
        print(notice, file=sys.stderr)
    if args.json:
        people = [{"id": e.id, "name": e.name, "views": e.view_count, "never_name": e.never_name} for e in entries]
        listing = {"revision": index.revision, "models": index.models, "people": people}
        print(msgspec.json.encode(listing).decode())
        return
    width = max((len(entry.name) for entry in entries), default=0)
    for entry in entries:
        views = f"{entry.view_count:3} view{'s' * (entry.view_count > 1)}"
        print(f"{entry.name:{width}} {views}{'  never named' * entry.never_name}")
    print(_totals(path, index))


def _remove(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery_file import edit_gallery

    edit_gallery(path, None, lambda gallery: gallery.without(*map(gallery.named, args.names)))
    print(f"Removed {', '.join(args.names)}. A board with its own copy forgets them at the next push.")


def _rename(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery_file import edit_gallery

    edit_gallery(path, None, lambda gallery: gallery.renamed(gallery.named(args.old), args.new))
    print(f"Renamed {args.old} to {check_name(args.new)}.")


def _totals(path: Path, index: Index) -> str:
    count = len(index.people)
    return f"{path}: {count:,} {'person' if count == 1 else 'people'}, revision {index.revision}"
