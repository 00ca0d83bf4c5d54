"""`depthid.GalleryFile`"""

import dataclasses
import os
from collections.abc import Iterable

from numpy.typing import ArrayLike

from depthid.api.arguments import checked_frame, checked_path, checked_rotation, shipped_models
from depthid.api.camera import Camera
from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest
from depthid.identity.enrolment.errors import MisreadFramesError
from depthid.identity.enrolment.save import check_before_posing, enrol_into
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.store import edit_gallery, remove_people
from depthid.identity.people import View
from depthid.vision.face_detector import FaceDetector
from depthid.vision.source_check import SourceCheck


@dataclasses.dataclass(frozen=True, slots=True)
class Enrolment:
    """The outcome of enrolling one person."""

    name: str  # as the gallery spells it
    views: int  # how many the gallery now holds of them
    notices: tuple[str, ...]  # sentences to show to the user, such as that the views are too few


class GalleryFile:
    """A file of enrolled people. The first enrolment makes it, and each change is saved at once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = checked_path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"GalleryFile({str(self.path)!r})"

    def names(self) -> list[str]:
        """Of everyone in the file now, look-alikes included."""
        return [entry.name for entry in read_manifest(self.path).people] if self.path.exists() else []

    def enroll(
        self, name: str, frames: Iterable[ArrayLike], camera: Camera, *,
        rotation: int = 0, replace: bool = False, force: bool = False, never_name: bool = False,
    ) -> Enrolment:  # fmt: skip
        """Adds views of one person, with the checks and options of `depthid enroll`. A refusal changes nothing."""
        check_before_posing(self.path, _checked_name(name), never_name=never_name)
        if isinstance(frames, str | bytes) or not isinstance(frames, Iterable) or getattr(frames, "ndim", 3) < 3:
            raise DepthidError("frames must be several depth images, such as a list of 2-D arrays.")
        request = EnrolmentRequest(name, _views(frames, camera, checked_rotation(rotation)), never_name)
        enrolled = enrol_into(self.path, shipped_models(), request, replace=replace, force=force)
        return Enrolment(enrolled.person.member.name, len(enrolled.person.views), enrolled.notices)

    def rename(self, name: str, new_name: str) -> None:
        old, new = _checked_name(name), _checked_name(new_name)
        edit_gallery(self.path, None, lambda gallery: gallery.renamed(gallery.named(old), new))

    def remove(self, name: str) -> None:
        """Deletes the person for good."""
        remove_people(self.path, [_checked_name(name)])


def _views(frames: Iterable[ArrayLike], camera: Camera, rotation: int) -> tuple[View, ...]:
    """Not through `collect_views`, which reads ahead in another thread: a caller's camera or window may forbid that."""
    models = shipped_models()
    collector, check = ViewCollector(models), SourceCheck(models.vision, rotation)
    detector = FaceDetector(models.vision, rotation, thorough=True)
    for depth in frames:
        frame = checked_frame(depth, camera)
        faces = detector.find(frame)
        collector.add(faces)
        check.add(dataclasses.replace(frame, values=frame.values.copy()), faces)  # a camera may reuse its buffer
    if mistake := check.mistake():
        raise MisreadFramesError(f"The frames cannot be enrolled as they are. {mistake.advice}")
    return collector.usable_views()


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise DepthidError(f"A person's name must be text, not {type(name).__name__}.")
    return name
