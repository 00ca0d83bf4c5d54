"""Chooses one person's views from recorded sources, and refuses frames that are declared wrongly."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.errors import MisreadFramesError
from depthid.identity.models import Models
from depthid.identity.people import View
from depthid.sensors.clip import Clip
from depthid.vision.face_detector import FaceDetector
from depthid.vision.source_check import SourceCheck


@dataclass(frozen=True, slots=True)
class Collected:
    """The views to enrol, and what became of the other frames."""

    views: tuple[View, ...]
    summary: str
    notices: list[str]  # on sources that gave nothing because of a mistake


def collect_views(models: Models, sources: Mapping[str, Sequence[Clip]], rotation: int = 0) -> Collected:
    """`sources` has each source's clips under its name. An error that is about all of them names none."""
    collector, notices = ViewCollector(models), []
    for name, clips in sources.items():
        check = SourceCheck(models.vision, rotation)
        for clip in clips:
            detector = FaceDetector(models.vision, rotation, thorough=True)
            with closing(clip.frames()) as frames:
                for frame in frames:
                    faces = detector.find(frame)
                    collector.add(faces)
                    check.add(frame, faces)
        if mistake := check.mistake():
            if len(sources) == 1:
                raise MisreadFramesError(f"The frames cannot be enrolled as they are. {mistake.advice}")
            if check.faces:  # misread faces must not reach the gallery among the good ones
                raise MisreadFramesError(f"The frames of {name} cannot be enrolled. {mistake.advice}")
            notices.append(f"No face was found in {name}. {mistake.advice}")
    try:
        return Collected(collector.usable_views(), collector.summary(), notices)
    except DepthidError as error:
        error.args = (" ".join((str(error), *notices)),)
        raise
