"""A gallery in memory."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from depthid.errors import DepthidError
from depthid.identity.gallery.format import StoredView
from depthid.identity.gallery.manifest import (
    ADAPTATION,
    MAX_PEOPLE,
    Block,
    Edits,
    Entry,
    Manifest,
    Section,
    check_name,
    name_key,
    tombstone,
    tombstones,
)
from depthid.identity.people import CODE_LENGTH, REGIONS, Person, Roster, View


@dataclass(frozen=True, eq=False)
class Gallery:
    """The enrolled people. Every change gives a new gallery, with a stamp that records the change."""

    models: str  # the fingerprint of those that made the codes
    people: tuple[Person, ...] = ()
    sections: Mapping[str, bytes] = field(default_factory=dict)
    adapted_to: str = ""  # the models that the adaptation was trained beside
    removed: frozenset[str] = frozenset()
    person_edits: Mapping[str, Edits] = field(default_factory=dict)
    section_edits: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def revision(self) -> str:
        return self.manifest.revision

    @cached_property
    def manifest(self) -> Manifest:
        shape = self.people[0].views[0].codes.shape if self.people else (REGIONS, CODE_LENGTH)
        sections = tuple(
            Section(name, self.section_edits.get(name, frozenset()), Block.of(data))
            for name, data in self.sections.items()
        )
        people = tuple(map(self._entry, self.people))
        return Manifest(self.models, (shape[0], shape[1]), people, self.removed, sections, self.adapted_to)

    def blocks(self) -> Iterator[bytes]:
        """What follows the manifest in a file."""
        for person in self.people:
            yield from (_codes(person), _views(person))
        yield from self.sections.values()

    def roster(self) -> Roster:
        return Roster.of(self.people, self.sections.get(ADAPTATION) if self.adapted_to == self.models else None)

    def named(self, name: str) -> Person:
        by_key = {name_key(person.member.name): person for person in self.people}
        if person := by_key.get(name_key(name)) or by_key.get(name_key(check_name(name))):
            return person
        raise DepthidError(f'Nobody in the gallery is named "{name}". See "depthid gallery list".')

    def with_person(self, person: Person) -> "Gallery":
        return self.with_people([person])

    def with_people(self, changed: Iterable[Person]) -> "Gallery":
        """Each is added, or takes the place of the person with the same id."""
        people = {person.member.id: person for person in self.people}
        edits = dict(self.person_edits)
        for person in changed:
            member, earlier = person.member, people.get(person.member.id)
            if not earlier or earlier.member.name != member.name:
                member = replace(member, name=check_name(member.name))
            if tombstone(member.id) in self.removed:
                raise DepthidError(f'"{member.name}" has been removed from the gallery meanwhile. Enrol them again.')
            person = Person(member, person.views)
            edits[member.id] = edits.get(member.id, Edits()) | _edits_between(earlier, person)
            people[member.id] = person
        if len(people) > MAX_PEOPLE:
            raise DepthidError(f"A gallery holds at most {MAX_PEOPLE:,} people. Remove some, or use a second one.")
        _refuse_namesakes(people.values())
        return replace(self, people=tuple(people.values()), person_edits=edits)

    def renamed(self, person: Person, name: str) -> "Gallery":
        return self.with_person(Person(replace(person.member, name=name), person.views))

    def with_never_name(self, person: Person, never_name: bool) -> "Gallery":
        return self.with_person(Person(replace(person.member, never_name=never_name), person.views))

    def without(self, *leaving: Person) -> "Gallery":
        ids = {person.member.id for person in leaving}
        return replace(
            self,
            people=tuple(person for person in self.people if person.member.id not in ids),
            removed=self.removed.union(map(tombstone, ids)),
            person_edits={key: edits for key, edits in self.person_edits.items() if key not in ids},
        )

    def with_restored(self, people: Iterable[Person], copy: "Gallery") -> "Gallery":
        """Brings back people of `copy` under their ids, overruling every removal so far, here or in any other copy."""
        stamp, restored = _stamp(True), {person.member.id: person for person in people}
        if not restored:
            return self
        present = {person.member.id for person in self.people}
        absent = tuple(person for key, person in restored.items() if key not in present)
        edits, removed = dict(self.person_edits), set(self.removed | stamp) - tombstones(restored)
        for key in restored:
            source = self if key in present else copy
            edits[key] = source.person_edits.get(key, Edits()) | Edits(views=stamp)
            removed |= edits[key].views & source.removed
        gallery = replace(self, people=self.people + absent, person_edits=edits, removed=frozenset(removed))
        return gallery.with_people(())  # which checks the names and the size

    def view_stamps(self, person_id: str) -> frozenset[str]:
        """One for each change to the person's views."""
        return self.person_edits.get(person_id, Edits()).views - self.removed

    def with_section(self, name: str, data: bytes) -> "Gallery":
        return replace(
            self,
            sections={**self.sections, name: data},
            section_edits={**self.section_edits, name: self.section_edits.get(name, frozenset()) | _stamp(True)},
            adapted_to=self.models if name == ADAPTATION else self.adapted_to,
        )

    def _entry(self, person: Person) -> Entry:
        member, blocks = person.member, (Block.of(_codes(person)), Block.of(_views(person)))
        edits = self.person_edits.get(member.id, Edits())
        return Entry(member.id, member.name, member.never_name, edits, len(person.views), *blocks)


def stored(view: View) -> StoredView:
    yaw, pitch, roll, distance_m, pixel_m = map(float, (view.yaw, view.pitch, view.roll, view.distance_m, view.pixel_m))
    return StoredView(view.surface, yaw, pitch, roll, distance_m, pixel_m, view.sensor, view.day)


def _codes(person: Person) -> bytes:
    return b"".join(view.codes.tobytes() for view in person.views)


def _views(person: Person) -> bytes:
    """An unknown day is left out, so that an entry of 0.1.0 keeps its bytes, and its gallery its revision."""
    rows = (msgspec.structs.astuple(stored(view)) for view in person.views)
    return msgspec.msgpack.encode([row if row[-1] else row[:-1] for row in rows])


def _edits_between(old: Person | None, new: Person) -> Edits:
    if old is None:
        return Edits(views=_stamp(True))
    return Edits(
        name=_stamp(old.member.name != new.member.name),
        never_name=_stamp(old.member.never_name != new.member.never_name),
        views=_stamp(_views(old) != _views(new)),
    )


def _stamp(changed: bool) -> frozenset[str]:
    return frozenset([secrets.token_hex(6)] if changed else [])


def _refuse_namesakes(people: Iterable[Person]) -> None:
    taken: dict[str, Person] = {}
    for person in people:
        first = taken.setdefault(person.member.name.casefold(), person)
        if first is not person:
            raise DepthidError(f'Someone in the gallery is already named "{first.member.name}". Choose another name.')
