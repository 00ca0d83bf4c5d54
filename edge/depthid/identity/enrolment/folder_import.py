"""Enrols everyone in a folder that has one sub-folder for each person: all of them, or none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unicodedata import normalize

from depthid.errors import DepthidError
from depthid.identity.enrolment.enrol import Enrolled, EnrolmentRequest, enrol_all
from depthid.identity.enrolment.errors import RefusalsError
from depthid.identity.enrolment.from_sources import collect_views
from depthid.identity.enrolment.same_face import FaceComparer
from depthid.identity.gallery.manifest import MAX_PEOPLE, check_name
from depthid.identity.models import Models
from depthid.identity.people import Person
from depthid.parallel import map_on_cores
from depthid.sensors.formats.folder import natural_order, person_folders
from depthid.sensors.sources import open_clips

_SAMPLED_FOLDERS, _SAMPLED_VIEWS = 9, 6  # enough to tell one person's recordings from several people


class BadFoldersError(DepthidError):
    """Every sub-folder that stands in the way of an import, each with its own error."""

    def __init__(self, errors: dict[Path, DepthidError], total: int) -> None:
        self.errors = errors
        lines = (f"\n  {folder}: {errors[folder]}" for folder in sorted(errors, key=lambda f: natural_order(f.name)))
        super().__init__(f"Nothing was imported, because of {len(errors):,} of the {total:,} folders:{''.join(lines)}")


@dataclass(frozen=True)
class _ReadFolder:
    path: Path
    request: EnrolmentRequest
    summary: str


class FolderImport:
    """A folder of people. `read` is the slow step and needs no gallery, so the gallery is locked only for `enrol`."""

    def __init__(self, models: Models, folder: Path) -> None:
        self._models, self._top, self.folders = models, folder, person_folders(folder)
        if len(self.folders) > MAX_PEOPLE:
            raise DepthidError(f"{folder} has more sub-folders than the {MAX_PEOPLE:,} people that a gallery holds.")
        self._read: list[_ReadFolder] = []
        self._unread: dict[Path, DepthidError] = {}

    def read(
        self, camera: str | None, rotation: int = 0, *, mirrored: bool = False, on_all_cores: bool = False
    ) -> Iterator[Path]:
        """Yields each sub-folder once it has been read. `on_all_cores` is for a process with no other threads."""
        work = partial(_read_folder, self._models, camera, rotation, mirrored)
        outcomes = map_on_cores(work, self.folders) if on_all_cores else map(work, self.folders)
        for folder, outcome in zip(self.folders, outcomes, strict=True):
            if isinstance(outcome, DepthidError):
                self._unread[folder] = outcome
            else:
                self._read.append(outcome)
            yield folder

    def absent(self, people: Sequence[Person]) -> list[Person]:
        """Those who have no sub-folder among the ones read."""
        names = {one.request.name.casefold() for one in self._read}
        return [person for person in people if person.member.name.casefold() not in names]

    def enrol(
        self, people: Sequence[Person], *, prune: bool = False, replace: bool = False, force: bool = False
    ) -> list[tuple[Enrolled, str]]:
        """Each sub-folder's person, and which frames were left out. With `prune`, the absent are about to leave."""
        absent = set(self.absent(people))
        if not force and len(absent) == len(people) and self._shows_one_person(people, prune=prune):
            raise DepthidError(
                f"{self._top} seems to be one person's folder, one level too deep: its sub-folders are recordings of "
                f"one face, not people. Nothing was changed. Import {self._top.resolve().parent}, or use "
                '"depthid enroll".'
            )
        staying = [person for person in people if not (prune and person in absent)]
        requests, errors, enrolled = [one.request for one in self._read], dict(self._unread), []
        try:
            enrolled = enrol_all(self._models, staying, requests, replace=replace, force=force)
        except DepthidError as error:
            refusals = error.refusals if isinstance(error, RefusalsError) else {0: error}
            errors |= {self._read[place].path: refusal for place, refusal in refusals.items()}
        if errors:
            raise BadFoldersError(errors, len(self.folders))
        return list(zip(enrolled, (one.summary for one in self._read), strict=True))

    def _shows_one_person(self, people: Sequence[Person], *, prune: bool) -> bool:
        """Whether the folder has a member's name and face, or its first sub-folders all show one face."""
        comparer, offers = FaceComparer(self._models), [one.request.views for one in self._read[:_SAMPLED_FOLDERS]]
        title = normalize("NFC", self._top.resolve().name).casefold()
        owners = [person.views for person in people if person.member.name.casefold() == title]
        if any(comparer.margin(views, owner) > 0 for owner in owners for views in offers):
            return True
        if len(offers) < (2 if prune else 3):  # two of one face are more often one person filed twice
            return False
        paired = all(any(comparer.margin(one, other) > 0 for other in offers if other is not one) for one in offers)
        return paired and not comparer.several_faces([view for views in offers for view in views[:_SAMPLED_VIEWS]])


def _read_folder(
    models: Models, camera: str | None, rotation: int, mirrored: bool, folder: Path
) -> _ReadFolder | DepthidError:
    try:
        name = check_name(folder.name)
        collected = collect_views(models, {name: open_clips(folder, camera, mirrored)}, rotation)
    except DepthidError as error:
        return error
    except OSError as error:
        return DepthidError(f"Cannot read {error.filename or folder}: {error.strerror}.")
    return _ReadFolder(folder, EnrolmentRequest(name, collected.views), collected.summary)


def import_people(
    models: Models, folder: Path, camera: str | None, existing: Sequence[Person], rotation: int = 0
) -> list[Person]:
    """A whole import, where there is no user to report to."""
    folders = FolderImport(models, folder)
    list(folders.read(camera, rotation))
    return [enrolled.person for enrolled, _ in folders.enrol(existing)]
