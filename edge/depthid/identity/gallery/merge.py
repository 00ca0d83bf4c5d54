"""Joins two copies of a gallery that were changed apart, person by person."""

from dataclasses import dataclass, replace
from itertools import chain, count, zip_longest

from depthid.identity.gallery.manifest import ADAPTATION, MAX_NAME_LENGTH, Edits, is_removed, tombstones
from depthid.identity.gallery.model import Gallery
from depthid.identity.people import MAX_VIEWS, Member, Person, View


@dataclass(frozen=True, slots=True)
class Merge:
    """The result of joining two galleries."""

    gallery: Gallery
    conflicts: list[str]  # a sentence for each change that could not be kept as it was


def merge(ours: Gallery, theirs: Gallery) -> Merge:
    """A removal beats any change but a later restore. Both galleries must hold codes from the same models."""
    removed = ours.removed | theirs.removed
    conflicts: list[str] = []
    people = {person.member.id: person for person in theirs.people}
    edits = dict(theirs.person_edits)
    for person in ours.people:
        key = person.member.id
        own, other = ours.person_edits.get(key, Edits()), edits.get(key, Edits())
        edits[key] = own | other
        # The stamp of a restore is no change to the views.
        own, other = (Edits(side.name, side.never_name, side.views - removed) for side in (own, other))
        people[key] = _merge_person(person, own, people[key], other, conflicts) if key in people else person
    gone = _removed_by(theirs, ours) | _removed_by(ours, theirs)
    people = {key: person for key, person in people.items() if key not in gone}
    removed -= tombstones(people)

    sections, section_edits, adapted_to = dict(theirs.sections), dict(theirs.section_edits), theirs.adapted_to
    for name, data in ours.sections.items():
        stamps, others = ours.section_edits.get(name, frozenset()), section_edits.get(name, frozenset())
        if stamps - others or name not in sections:
            if others - stamps:
                conflicts.append(f"The {name} was changed on both sides; this gallery's is kept.")
            sections[name], section_edits[name] = data, stamps | others
            adapted_to = ours.adapted_to if name == ADAPTATION else adapted_to

    kept_edits = {key: edits.get(key, Edits()) for key in people}
    gallery = Gallery(ours.models, tuple(people.values()), sections, adapted_to, removed, kept_edits, section_edits)
    return Merge(gallery.with_people(_namesakes_apart(gallery.people, conflicts)), conflicts)


def _removed_by(other: Gallery, gallery: Gallery) -> set[str]:
    ids, edits = (person.member.id for person in gallery.people), gallery.person_edits
    return {key for key in ids if is_removed(key, edits.get(key, Edits()), gallery.removed, other.removed)}


def _merge_person(ours: Person, own: Edits, theirs: Person, other: Edits, conflicts: list[str]) -> Person:
    name, never_name, views = theirs.member.name, theirs.member.never_name, theirs.views
    if own.name - other.name:
        if other.name - own.name and name != ours.member.name:
            conflicts.append(f'"{ours.member.name}" was renamed "{name}" on the other side; this name is kept.')
        name = ours.member.name
    if own.never_name - other.never_name:
        # Where both sides changed it, giving no name is the safer mistake.
        never_name = ours.member.never_name or (never_name and bool(other.never_name - own.never_name))
    if own.views - other.views:
        views = _merge_views(ours, theirs, conflicts) if other.views - own.views else ours.views
    return Person(Member(ours.member.id, name, never_name), views)


def _merge_views(ours: Person, theirs: Person, conflicts: list[str]) -> tuple[View, ...]:
    shared = {view.surface for view in ours.views} & {view.surface for view in theirs.views}
    if not shared:
        # One side started afresh, perhaps because the entry held the wrong face.
        conflicts.append(f'"{ours.member.name}" was enrolled anew on both sides; the views from here are kept.')
        return ours.views
    own, other = ([view for view in side.views if view.surface not in shared] for side in (ours, theirs))
    in_turn = [view for view in chain.from_iterable(zip_longest(own, other)) if view]
    return tuple(in_turn + [view for view in ours.views if view.surface in shared])[:MAX_VIEWS]


def _namesakes_apart(people: tuple[Person, ...], conflicts: list[str]) -> list[Person]:
    """Two entries under one name may be two people, so they are never joined."""
    taken = {person.member.name.casefold() for person in people}
    met, renamed = set(), []
    for person in people:
        name = person.member.name
        if name.casefold() in met:
            numbered = (f"{name[: MAX_NAME_LENGTH - 8]} ({number})" for number in count(2))
            free = next(candidate for candidate in numbered if candidate.casefold() not in taken)
            taken.add(free.casefold())
            renamed.append(Person(replace(person.member, name=free), person.views))
            conflicts.append(
                f'Each side has its own "{name}"; one is now "{free}". '
                "If they are the same person, remove one, or neither will be named."
            )
        met.add(name.casefold())
    return renamed
