"""Simulated people who come again and again, and the faces that are found in their visits."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.random import Generator

from depthid.identity.surface_format import pack, unpack
from depthid.vision.face import Face, Surface
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.simulator import clips
from depthid_tools.datasets.simulator.appearance import Appearance
from depthid_tools.datasets.simulator.clips import PosedBody
from depthid_tools.evaluate.simulated.clip_spec import ClipSpec, _changed
from depthid_tools.evaluate.simulated.dataset import ENROLMENT_FRAMES, SimulatedDataset
from depthid_tools.harness.code_digest import EDGE, code_digest
from depthid_tools.harness.learning import FoundFaces, TrackedVisit
from depthid_tools.harness.subjects import Views, views_from
from depthid_tools.harness.variant import Variant, models_of

VISIT_FRAMES = 8  # every fourth of a visit's 30, as rendering is nearly all of the work
_NO_SURFACE = Surface(np.empty((0, 0), np.float32), np.empty((0, 0), np.float32))
_Packed = list[tuple[float, list[tuple[Face, bytes]]]]


@dataclass(frozen=True)
class RepeatVisit(ClipSpec):
    """One of a person's visits, on another day each. A change that its `scene` names stays the same in all."""

    day: int = 0
    every: int = 4  # frames
    likeness: float | None = None  # if set, their relative comes instead, whose shape correlates with theirs by this

    @property
    def visitor(self) -> str:
        return self.person if self.likeness is None else f"relative of {self.person}"

    @property
    def name(self) -> str:
        return f"{self.visitor}, {self.scene}, day {self.day}"

    def _sequence(self, rng: Generator) -> list[PosedBody]:
        body = _changed(self._body(), self.scene, self._rng(self.person, self.scene))
        if self.likeness is not None:
            own = self._rng(self.visitor)
            looks = replace(Appearance.draw(own), beard_m=body.appearance.beard_m)
            body = replace(body, anatomy=body.anatomy.relative(own, self.likeness), appearance=looks)
        return clips.visit(body.another_day(rng), rng, self.length)[:: self.every]


def enrolled_views(dataset: SimulatedDataset, group: str, number: int, **more: Any) -> Views:
    found = _found(dataset, dataset.spec(group, number, "enrolment", length=ENROLMENT_FRAMES, **more))
    return views_from((faces for _, faces in found), models_of(dataset.variant))


def tracked(dataset: SimulatedDataset, visit: RepeatVisit) -> TrackedVisit:
    return TrackedVisit.of(visit.visitor, _found(dataset, visit), models_of(dataset.variant))


def _found(dataset: SimulatedDataset, spec: ClipSpec) -> FoundFaces:
    """Surfaces are cached, and not codes, so the cache outlives changes to all that follows registration."""
    folder = dataset.cache and dataset.cache.with_name(_cache_key(dataset.variant))
    packed: _Packed = joblib.Memory(folder, verbose=0).cache(_find)(spec, dataset.variant)
    return [(time, [replace(face, surface=unpack(surface)) for face, surface in faces]) for time, faces in packed]


def _find(spec: ClipSpec, variant: Variant) -> _Packed:
    detector = FaceDetector(models_of(variant).vision, thorough=spec.scene == "enrolment")
    return [
        (frame.time, [(replace(face, surface=_NO_SURFACE), pack(face.surface)) for face in detector.find(frame)])
        for frame in spec.frames()
    ]


@cache
def _cache_key(variant: Variant) -> str:
    own, folder = Path(__file__), variant.folder or EDGE / "models"
    models = (path for name in ("forest", "aimer", "shape", "verifier") for path in folder.glob(f"{name}.*"))
    return code_digest(own, own.with_name("clip_spec.py"), EDGE / "vision", *models)
