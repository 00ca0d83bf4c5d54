"""Matches a visit against enrolled views alone, allowing for growth. Nothing learned has a say here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from msgspec.structs import astuple

from depthid.identity.encode import Encoder, Probe
from depthid.identity.gallery.format import StoredView, open_gallery
from depthid.identity.match import RIVAL_SCORE, Matcher
from depthid.identity.migration.depth_steps import came_as_millimetres
from depthid.identity.migration.view_scale import has_nominal_scale, true_points
from depthid.identity.models import Models
from depthid.identity.people import CODE_LENGTH, REGIONS, Roster, View
from depthid.identity.surface_format import measured_points, unpack
from depthid.identity.track import Fusion
from depthid.identity.verdict import NAMING_ODDS, stranger_score
from depthid.kernels.arrays import F32x2, I8x2, I8x3
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.face import Face, Pose
from depthid.vision.height_map import height_map_of

EnrolledViews = Callable[[str], Sequence[View]]  # by a member's id; only their surfaces are used

_GROWTH_STEP = 2  # percent, the most that one visit can add
_LEAST_GROWTH, _MOST_GROWTH = -10, 24  # a sensor's calibration can also make a face smaller
_GROWTH_GAIN = 0.1  # by which another size must match better, or noise alone would change it
_CACHED_SETS = 32  # of 16 KB


@dataclass(frozen=True, slots=True)
class AnchoredVisit:
    """How a visit matches one member's enrolled views, once those are enlarged by `growth` percent."""

    growth: int
    margin: float  # of the fused faces: the log odds against a stranger, beyond those that a name needs
    face_margins: tuple[float, ...]


class Anchor:
    """Scores faces against a roster's enrolled views, at sizes near a given one."""

    def __init__(self, models: Models, roster: Roster, enrolled: EnrolledViews) -> None:
        self._models, self._roster, self._enrolled = models, roster, enrolled
        self._encoder, self._matcher = Encoder(models), Matcher(models, roster)
        self.codes = lru_cache(_CACHED_SETS)(self._codes)

    def match(self, faces: Sequence[Face], place: int, growth: int) -> AnchoredVisit | None:
        """None if the faces also resemble another member."""
        probes, fused = self._probes(faces)
        discount = faces[-1].proportions.shared_likeness
        if (np.delete(self._matcher.enrolled_scores(fused), place) - discount > RIVAL_SCORE).any():
            return None
        sizes = [size for size in (growth, growth + _GROWTH_STEP, growth - _GROWTH_STEP) if _allowed(size)] or [0]
        scores = self._matcher.scores_against(fused, [self.codes(place, size) for size in sizes])
        best = int(np.argmax(scores + _GROWTH_GAIN * np.equal(sizes, growth)))
        needed = discount + stranger_score(len(self._roster.members)) + NAMING_ODDS
        singles = (self._matcher.scores_against(probe, [self.codes(place, sizes[best])])[0] for probe in probes)
        return AnchoredVisit(sizes[best], float(scores[best]) - needed, tuple(float(s) - needed for s in singles))

    def _probes(self, faces: Sequence[Face]) -> tuple[list[Probe], Probe]:
        fusion, probes = Fusion(self._models.fusion_frames), []
        for face in faces:
            height_map, (yaw, pitch, _) = height_map_of(face.surface, face.fitted), face.pose.angles()
            fusion.add(height_map, yaw, pitch, face.pixel_m)
            probes.append(self._encoder.probe(height_map, yaw, pitch, face.pixel_m))
        return probes, self._encoder.probe(fusion.height_map, *fusion.conditions)

    def _codes(self, place: int, growth: int) -> I8x3:
        """Of a member's enrolled views, enlarged by so many percent."""
        if not growth:
            return self._roster.codes[self._roster.starts[place] : self._roster.starts[place + 1]]
        views = self._enrolled(self._roster.members[place].id)
        nominal = [view for view in views if has_nominal_scale(view)]
        stretched = nominal and not came_as_millimetres(nominal)  # as for the roster's own codes
        clouds = (true_points(view) if stretched else measured_points(unpack(view.surface)) for view in views)
        scale = 1 + growth / 100
        return np.array([self._enlarged(own, scale, view.pixel_m) for own, view in zip(clouds, views, strict=True)])

    def _enlarged(self, points: F32x2, scale: float, pixel_m: float) -> I8x2:
        time.sleep(0)  # kernels hold the interpreter's lock, and the frame loop may be waiting for it
        cloud = Cloud(points * np.float32(scale), grid.SPACING * scale)
        _, fitted, surface = self._models.vision.shape.register(cloud, Pose(np.eye(3), np.zeros(3)), close=True)
        return self._encoder.codes(height_map_of(surface, fitted), pixel_m)


def views_in(gallery: Path) -> EnrolledViews:
    """Reads a member's views only when they are needed, since a roster holds no surfaces."""

    def read(person_id: str) -> list[View]:
        with open_gallery(gallery) as reader:
            return [without_codes(view) for view in reader.views_of(person_id)]

    return read


def without_codes(view: StoredView) -> View:
    return View(np.zeros((REGIONS, CODE_LENGTH), np.int8), *astuple(view))


def _allowed(growth: int) -> bool:
    return _LEAST_GROWTH <= growth <= _MOST_GROWTH
