"""What every benchmark starts from: the models, the footage, and galleries of any size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest, enrol_all
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, Person, View
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.bench.footage import Footage

PEOPLE, MANY_PEOPLE = 20, 1000
STRETCH = 60  # frames timed together, so that the periodic searches are averaged in


def forced_people(models: Models, everyone: Iterable[Sequence[View]]) -> list[Person]:
    """A numbered person for each set of views. Forced, since a benchmark fills a gallery with copies of few faces."""
    requests = [EnrolmentRequest(f"person {number}", views) for number, views in enumerate(everyone)]
    return [enrolled.person for enrolled in enrol_all(models, (), requests, force=True)]


@dataclass(frozen=True)
class BenchFixtures:
    """The models, frames and scratch folder that the benchmarks share."""

    models: Models
    footage: Footage
    scratch: Path
    repeats: int
    beside: str | None = None  # the Python of another installation of depthid, to compare with

    @cached_property
    def face(self) -> Face:
        faces = FaceDetector(self.models.vision).search(self.footage.person[0])
        if not faces:
            raise DepthidError(f"No face is found in the first of the {self.footage.origin}. Name another source.")
        return faces[0]

    @cached_property
    def views(self) -> tuple[View, ...]:
        """Of the person in the footage."""
        return self.enrol(self.footage.person)

    def enrol(self, frames: Iterable[Frame]) -> tuple[View, ...]:
        enrolment, detector = ViewCollector(self.models), FaceDetector(self.models.vision, thorough=True)
        for frame in frames:
            enrolment.add(detector.find(frame))
        return enrolment.views()

    def people(self, count: int = PEOPLE, views: int = MAX_VIEWS, *, known: bool = False) -> list[Person]:
        """Codes come from the shipped cohort, and surfaces are of true size. `known` enrols the footage's person."""
        cohort = self.models.cohort.codes
        picks = np.random.default_rng(0).integers(len(cohort), size=(count, views))
        everyone = [tuple(replace(view, codes=cohort[i]) for i, view in zip(row, cycle(self.views))) for row in picks]
        if known:
            everyone[0] = self.views
        return forced_people(self.models, everyone)

    def gallery(self, count: int) -> Path:
        path = self.scratch / f"{count}.gallery"
        if not path.exists():
            write_gallery(path, Gallery(self.models.fingerprint).with_people(self.people(count, known=True)))
        return path
