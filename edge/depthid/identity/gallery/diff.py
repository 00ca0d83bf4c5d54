"""How two copies of a gallery differ, in phrases for their owner. Needs only their manifests."""

from collections.abc import Sequence

from depthid.identity.gallery.manifest import Entry, Manifest, is_removed, tombstones

PHRASES_IN_A_LINE = 8


def differences(old: Manifest, new: Manifest) -> list[str]:
    """What putting `new` in the place of `old` does, as phrases."""
    before, after = _by_id(old), _by_id(new)
    phrases = [f"added {entry.name}" for entry in new.people if entry.id not in before]
    phrases += [f"removed {entry.name}" for entry in old.people if entry.id not in after]
    for was, now in ((before[key], entry) for key, entry in after.items() if key in before):
        if was.name != now.name:
            phrases.append(f"renamed {was.name} to {now.name}")
        if (was.views, was.never_name) != (now.views, now.never_name):
            phrases.append(f"updated {now.name}")
    sections = {section.name for section in set(old.sections) ^ set(new.sections)}
    return phrases + [f"updated the {name}" for name in sorted(sections)]


def unseen(ours: Manifest, theirs: Manifest) -> list[str]:
    """The changes in `theirs` that `ours` knows nothing of, and would undo."""
    known = _by_id(ours)
    phrases = [f"removed {name}" for name in returning(ours, theirs)]
    for entry in theirs.people:
        if entry.id in known:
            if known[entry.id].edits | entry.edits != known[entry.id].edits:
                phrases.append(f"updated {entry.name}")
        elif not is_removed(entry.id, entry.edits, theirs.removed, ours.removed):
            phrases.append(f"added {entry.name}")
    stamps = frozenset[str]().union(*(section.edits for section in ours.sections))
    phrases += [f"updated the {section.name}" for section in theirs.sections if section.edits - stamps]
    if not phrases and theirs.removed - ours.removed - tombstones(known):
        phrases.append("removed someone")  # overwriting the tombstone would let an older copy bring them back
    return phrases


def returning(ours: Manifest, theirs: Manifest) -> list[str]:
    """The names of the people in `ours` whom `theirs` has removed."""
    return [entry.name for entry in ours.people if is_removed(entry.id, entry.edits, ours.removed, theirs.removed)]


def summary(phrases: Sequence[str]) -> str:
    more = len(phrases) - PHRASES_IN_A_LINE
    return ", ".join(phrases[:PHRASES_IN_A_LINE]) + (f" and {more:,} more" if more > 0 else "")


def _by_id(manifest: Manifest) -> dict[str, Entry]:
    return {entry.id: entry for entry in manifest.people}
