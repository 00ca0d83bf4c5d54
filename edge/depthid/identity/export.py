"""Enrols everyone in a folder that has one sub-folder for each person."""

from collections.abc import Sequence
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.enrol import Enrolment, member_named
from depthid.identity.models import Models
from depthid.identity.people import Person
from depthid.sensors.folder import natural_order
from depthid.sensors.sources import open_clips


def export_people(
    models: Models, folder: Path, camera: str | None, existing: Sequence[Person], rotation: int = 0
) -> list[Person]:
    """Those already in `existing` keep their ids. Prints a line for each person."""
    folders = [entry for entry in folder.iterdir() if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))]
    if not folders:
        raise DepthidError(f"{folder} has no sub-folders. Put each person's frames in one that is named after them.")
    people = []
    for own in sorted(folders, key=lambda entry: natural_order(entry.name)):
        member, enrolment = member_named(own.name, existing), Enrolment(models)
        enrolment.watch(open_clips(own, camera), rotation)
        try:
            views = enrolment.views()
        except DepthidError as error:
            raise DepthidError(f"{own}: {error}") from error
        if not views:
            raise DepthidError(f"{own} has no usable face: {enrolment.summary()}. Record again, at 0.6 to 1 m.")
        print(f"{member.name}: {len(views)} views; {enrolment.summary()}")
        people.append(Person(member, views))
    return people
