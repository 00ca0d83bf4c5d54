"""ICT-FaceKit's morphable head, moved into the face's frame (x right, y down, z into the head, nose at the origin)."""

import json
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2, F32x3, I32x2

NOSE_VERTEX = 4857
FACE_VERTICES = 6706  # the first ones; the skull and neck follow
SKIN_VERTICES = 11248
EYE_VERTICES = range(21451, 24591)
IDENTITY_MODES = 100
_MOUTH_VERTEX = 14062  # gums, teeth and eyeballs start here; only their fronts can ever be seen
_VERTICES = EYE_VERTICES.stop  # later ones are lashes and tear films, which no depth sensor sees
_LAST_PART, _POLYGONS = 8, 24692
_UPSTREAM_UNIT_M = 0.01


@dataclass(frozen=True, eq=False)
class HeadModel:
    """A morphable head: a mean mesh, with linear modes of identity and expression."""

    mean: F32x2
    triangles: I32x2
    identity: F32x3  # weights are N(0, 1)
    expressions: dict[str, F32x2]  # weights run from 0 to 1


@lru_cache(maxsize=1)
def load_head_model(path: Path) -> HeadModel:
    """From the packed `.npz`, or from an ICT-FaceKit checkout."""
    try:
        mean, triangles, identity, expressions = _read_checkout(path) if path.is_dir() else _read_packed(path)
        turn = np.array([1, -1, -1], np.float32)
        mean = (mean[:_VERTICES] - mean[NOSE_VERTEX]) * turn
        first = triangles[:, 0]
        hidden = (first >= _MOUTH_VERTEX) & (mean[first, 2] > np.where(first < EYE_VERTICES.start, 0.036, 0.046))
        return HeadModel(
            mean,
            triangles[~hidden].astype(np.int32),
            identity[:, :_VERTICES] * turn,
            {name: delta[:_VERTICES] * turn for name, delta in expressions.items()},
        )
    except (OSError, KeyError, IndexError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DepthidError(
            f"{path} is not the head model ({error}). Give a checkout of github.com/ICT-VGL/ICT-FaceKit, or its .npz."
        ) from error


def _read_packed(path: Path) -> tuple[F32x2, I32x2, F32x3, dict[str, F32x2]]:
    with np.load(path) as file:
        expressions = dict(zip(file["expression_names"].tolist(), file["expression"], strict=True))
        return file["mean"], file["triangles"][file["triangle_part"] <= _LAST_PART], file["identity"], expressions


def _read_checkout(path: Path) -> tuple[F32x2, I32x2, F32x3, dict[str, F32x2]]:
    folder = path if path.name == "FaceXModel" else path / "FaceXModel"

    def rows(name: str, kind: str) -> list[list[str]]:
        return [line.split()[1:] for line in (folder / f"{name}.obj").read_text().splitlines() if line[:2] == kind]

    def vertices(name: str) -> F32x2:
        return np.array(rows(name, "v "), np.float32)[:, :3] * _UPSTREAM_UNIT_M

    mean = vertices("generic_neutral_mesh")
    polygons = [[int(corner.split("/")[0]) - 1 for corner in row] for row in rows("generic_neutral_mesh", "f ")]
    triangles = np.array([(p[0], p[k], p[k + 1]) for p in polygons[:_POLYGONS] for k in range(1, len(p) - 1)])
    identity = np.array([vertices(f"identity{mode:03}") - mean for mode in range(IDENTITY_MODES)])
    names = json.loads((folder / "vertex_indices.json").read_text())["expressions"]
    return mean, triangles, identity, {name: vertices(name) - mean for name in names}
