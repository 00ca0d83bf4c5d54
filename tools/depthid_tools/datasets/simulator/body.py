"""A whole simulated person, ready to be posed."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F32x2, F64x2
from depthid.vision.face import Pose
from depthid_tools.datasets.simulator.anatomy import Anatomy, random_warp
from depthid_tools.datasets.simulator.appearance import Appearance, torso
from depthid_tools.datasets.simulator.head_model import FACE_VERTICES, SKIN_VERTICES, HeadModel
from depthid_tools.datasets.simulator.mesh import Mesh

NECK = np.array([0, 0.06, 0.13])  # the head turns about this point of the face's frame
_DAILY_CHANGE = 0.15  # of the warps that tell people apart: sleep, weight, posture


@dataclass(frozen=True, eq=False)
class Body:
    """A simulated person on one day; `dataclasses.replace` gives another day, appearance or size."""

    model: HeadModel
    anatomy: Anatomy
    appearance: Appearance
    day: int = 0  # seeds the clothes and the face's small changes

    @classmethod
    def draw(cls, model: HeadModel, rng: Generator, *, unusual: bool = False) -> "Body":
        anatomy, appearance = Anatomy.draw(rng, unusual=unusual), Appearance.draw(rng)
        return cls(
            model,
            anatomy,
            replace(appearance, beard_m=0.0) if anatomy.youth else appearance,
            int(rng.integers(1 << 31)),
        )

    def another_day(self, rng: Generator) -> "Body":
        return replace(self, day=int(rng.integers(1 << 31)))

    def posed(self, pose: Pose, expression: F32x2 | None = None, trunk: F64x2 | None = None) -> list[Mesh]:
        """In the camera's frame. `trunk` is the torso's rotation; by default it is the head's."""
        head, extras, clothes = self._parts
        trunk = pose.rotation if trunk is None else trunk
        neck = NECK * self.anatomy.size
        trunk_origin = pose.nose + (pose.rotation - trunk) @ neck
        if expression is not None:
            head = replace(head, vertices=head.vertices + np.float32(self.anatomy.size) * expression)
        turned = head.moved(pose.rotation, pose.nose)
        low, share = _follows_trunk(self.model)
        turned.vertices[low] += share * (head.vertices[low] @ trunk.T + trunk_origin - turned.vertices[low])
        worn = [extra.moved(pose.rotation, pose.nose) for extra in extras]
        return [turned, *worn, clothes.moved(trunk, trunk_origin)]

    @cached_property
    def _parts(self) -> tuple[Mesh, list[Mesh], Mesh]:
        rng = np.random.default_rng(self.day)
        bare = self.anatomy.vertices(self.model) + random_warp(self.model, rng, _DAILY_CHANGE)
        return *self.appearance.meshes(self.model, bare), torso(rng, self.anatomy.size * (1 - 0.2 * self.anatomy.youth))


@lru_cache(maxsize=1)
def _follows_trunk(model: HeadModel) -> tuple[np.ndarray, F32x2]:
    """The neck's vertices, and how far each goes with the torso and not the head."""
    _, y, z = model.mean[FACE_VERTICES:SKIN_VERTICES].T
    share = np.clip((y + 0.5 * z - 0.135) / 0.07, 0, 1)
    return FACE_VERTICES + np.flatnonzero(share), share[share > 0, None]
