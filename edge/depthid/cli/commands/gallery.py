"""`depthid gallery`. A listing needs only the manifest, so whatever needs numpy is imported when it runs."""

import argparse
import sys
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import asdict

from depthid.cli.commands import gallery_import
from depthid.cli.options import add_gallery_option, gallery_from
from depthid.cli.remote import load_remote
from depthid.cli.table import format_table
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.manifest import Manifest, check_name
from depthid.identity.learning.overview import overview, stored_matches

if TYPE_CHECKING:
    from depthid.identity.gallery.model import Gallery
    from depthid.identity.gallery.restore import Restored


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, run_action: Callable[..., None], summary: str, *aliases: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, aliases=aliases, help=summary)
        add_gallery_option(action)
        action.set_defaults(run_action=run_action)
        return action

    gallery_import.configure(add("import", _import, "enrol a folder with one sub-folder per person", "export"))
    add("list", _list, "show who is enrolled").add_argument("--json", action="store_true")
    add("remove", _remove, "forget people for good").add_argument("names", nargs="+", metavar="NAME")
    rename = add("rename", _rename, "change a person's name")
    rename.add_argument("old", metavar="NAME")
    rename.add_argument("new", metavar="NEW_NAME")
    never_name = add("never-name", _never_name, "stop naming a person, or start again")
    never_name.add_argument("name", metavar="NAME")
    never_name.add_argument("state", choices=["on", "off"])
    add("undo", _undo, "take back the last change that dropped people or views without naming them")
    restore = add("restore", _restore, "bring back the people in a copy of the gallery")
    restore.add_argument("backup", type=Path, metavar="BACKUP")
    restore.add_argument("names", nargs="*", metavar="NAME", help="default: everyone in it")


def run(args: argparse.Namespace) -> None:
    args.run_action(gallery_from(args), args)


def _import(path: Path, args: argparse.Namespace) -> None:
    print(_totals(path, gallery_import.run(path, args)))


def _list(path: Path, args: argparse.Namespace) -> None:
    manifest = read_manifest(path)
    entries = sorted(manifest.people, key=lambda entry: entry.name.casefold())
    if notice := manifest.set_aside(manifest.models):
        print(notice, file=sys.stderr)
    fetched, notes = load_remote().paired_matches(path)
    known = overview(path, {**stored_matches(path), **fetched}, date.today())
    for note in notes:
        print(note, file=sys.stderr)
    if args.json:
        people = [
            {"id": e.id, "name": e.name, "views": e.view_count, "never_name": e.never_name} | asdict(known[e.id])
            for e in entries
        ]
        listing = {"revision": manifest.revision, "models": manifest.models, "people": people}
        print(msgspec.json.encode(listing).decode())
        return
    counts = [f"{e.view_count:3} view{'s' * (e.view_count > 1)}{'  never named' * e.never_name}" for e in entries]
    if entries:
        print(format_table([(e.name, c, *known[e.id].cells()) for e, c in zip(entries, counts, strict=True)]))
    for entry in entries:
        if advice := known[entry.id].advice:
            print(f"{entry.name}:", *advice)
    print(_totals(path, manifest), flush=True)
    _print_audit(path)


def _print_audit(path: Path) -> None:
    from depthid.identity.enrolment.audit import QUICK, audit
    from depthid.identity.gallery.store import read_gallery

    people = read_gallery(path, None).people
    if thin := [person.member.name for person in people if person.thin and not person.member.never_name]:
        advice = 'Run "depthid enroll NAME" again while they turn their head.'
        print(f"Too few views or directions are enrolled for {summary(thin)}. {advice}", file=sys.stderr)
    for finding in audit(people, limit=QUICK):
        print(finding, file=sys.stderr)


def _remove(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery.store import remove_people

    removed = remove_people(path, args.names)
    print(f"Removed {', '.join(args.names)}. A board with its own copy forgets them at the next push.")
    for notice in load_remote().held_elsewhere(path, {member.id: member.name for member in removed}):
        print(notice)


def _rename(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery.store import edit_gallery

    edit_gallery(path, None, lambda gallery: gallery.renamed(gallery.named(args.old), args.new))
    print(f'Renamed "{args.old}" to "{check_name(args.new)}".')


def _never_name(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery.store import edit_gallery

    def change(gallery: "Gallery") -> "Gallery":
        return gallery.with_never_name(gallery.named(args.name), args.state == "on")

    member = edit_gallery(path, None, change).named(args.name).member
    effect = "is never named, and counts as unknown" if member.never_name else "is named when recognised"
    print(f"{member.name} {effect}. A board with its own copy follows at the next push.")


def _undo(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery.restore import undo

    _report(path, undo(path))


def _restore(path: Path, args: argparse.Namespace) -> None:
    from depthid.identity.gallery.restore import restore

    _report(path, restore(path, args.backup, args.names))


def _report(path: Path, restored: "Restored") -> None:
    changes = summary(restored.changes) or "nobody was missing here"
    print(f"Restored: {changes}. A board with its own copy follows at the next push.", *restored.notes, sep="\n")
    print(_totals(path, restored.manifest), flush=True)
    _print_audit(path)  # someone may have been enrolled again under another name


def _totals(path: Path, manifest: Manifest) -> str:
    count = len(manifest.people)
    return f"{path}: {count:,} {'person' if count == 1 else 'people'}, revision {manifest.revision}"
