"""Matches a visit against enrolled views alone, allowing for a change of size. Nothing learned has a say here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.surface_format import measured_points
from depthid.identity.track import Fusion
from depthid.identity.verdict import NAMING_ODDS, posterior
from depthid.kernels.arrays import F32x3
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.face import Face, Pose
from depthid.vision.height_map import FITTED, height_map_of


@dataclass(frozen=True, slots=True)
class AnchoredVisit:
    """How a visit's faces match one member's enrolled views, once they are divided by `scale`."""

    scale: float
    margin: float  # of the fused faces: the log odds against all other explanations, beyond those that a name needs
    face_margins: tuple[float, ...]


class Anchor:
    """Scores faces at a given scale against a roster's enrolled views."""

    def __init__(self, models: Models, roster: Roster) -> None:
        self._models, self._encoder = models, Encoder(models)
        self._matcher = Matcher(models, replace(roster, learned={}))

    def match(self, faces: Sequence[Face], member: int, scale: float) -> AnchoredVisit:
        fusion, probes = Fusion(self._models.fusion_frames), []
        for face in faces:
            height_map, (yaw, pitch, _) = self._height_map(face, scale), face.pose.angles()
            fusion.add(height_map, yaw, pitch, face.pixel_m)
            probes.append(self._encoder.probe(height_map, yaw, pitch, face.pixel_m))
        discount = self._models.vision.proportions.measure(fusion.height_map[FITTED]).shared_likeness

        def margin(probe: Probe) -> float:
            best, odds, _ = posterior(self._matcher.match(probe).scores - np.float32(discount))
            return odds - NAMING_ODDS if best == member else -np.inf

        fused = self._encoder.probe(fusion.height_map, *fusion.conditions)
        return AnchoredVisit(scale, margin(fused), tuple(map(margin, probes)))

    def _height_map(self, face: Face, scale: float) -> F32x3:
        if scale == 1:
            return height_map_of(face.surface, face.fitted)
        cloud = Cloud(measured_points(face.surface) / np.float32(scale), grid.SPACING / scale)
        _, fitted, surface = self._models.vision.shape.register(cloud, Pose(np.eye(3), np.zeros(3)), close=True)
        return height_map_of(surface, fitted)
