"""Enrols one person into a gallery file, wherever their views came from."""

from pathlib import Path

from depthid.atomic_file import real_path
from depthid.identity.enrolment.enrol import Enrolled, EnrolmentRequest, enrol_all
from depthid.identity.enrolment.errors import NamedMemberError
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.manifest import check_name
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import edit_gallery
from depthid.identity.models import Models


def check_before_posing(path: Path, name: str, *, never_name: bool) -> None:
    """Raises now what would otherwise be raised once the person has posed, a damaged gallery included."""
    wanted = check_name(name).casefold()
    for entry in read_manifest(path).people if real_path(path).exists() else ():
        if never_name and not entry.never_name and entry.name.casefold() == wanted:
            raise NamedMemberError(entry.name)


def enrol_into(
    path: Path, models: Models, request: EnrolmentRequest, *, replace: bool = False, force: bool = False
) -> Enrolled:
    results: list[Enrolled] = []

    def add(gallery: Gallery) -> Gallery:
        results.extend(enrol_all(models, gallery.people, [request], replace=replace, force=force))
        return gallery.with_person(results[0].person)

    edit_gallery(path, models, add, named=[request.name])
    return results[0]
