"""The trained parts, and the files that hold them."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from depthid.errors import DepthidError
from depthid.identity.encode import Projection
from depthid.identity.index import CodeIndex
from depthid.vision.face_detector import VisionModels
from depthid.vision.network import Network
from depthid.vision.nose_forest import NoseForest
from depthid.vision.register import MorphableFace
from depthid.vision.sharpen import Sharpener

_CODE_RECIPE = b"1"  # count up when registration or the descriptor changes while the models do not


@dataclass(frozen=True, eq=False)
class Models:
    """Everything that was trained."""

    vision: VisionModels
    sharpener: Sharpener
    projection: Projection
    cohort: CodeIndex
    weighting: Network
    fusion_frames: int = 12  # how far back a track's fused surface reaches; 1 turns fusion off

    @classmethod
    def load(cls, folder: Traversable | None = None) -> "Models":
        source = folder or files("depthid") / "models"

        def arrays(name: str) -> dict[str, Any]:
            return safetensors.numpy.load((source / f"{name}.safetensors").read_bytes())

        def network(name: str) -> Network:
            return Network((source / f"{name}.onnx").read_bytes())

        try:
            shape = MorphableFace(**arrays("shape"))
            vision = VisionModels(NoseForest(**arrays("forest")), network("aimer"), shape, network("verifier"))
            sharpener, projection = Sharpener(**arrays("sharpener")), Projection(**arrays("projection"))
            return cls(vision, sharpener, projection, CodeIndex(**arrays("crowd")), network("weighting"))
        except Exception as error:  # safetensors' and onnxruntime's errors share no narrower base
            raise DepthidError(f"The models in {source} are missing or damaged. Install depthid again.") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        vision = self.vision
        cohort: dict[str, np.ndarray] = {"codes": self.cohort.codes, "starts": self.cohort.starts}
        tables = {"forest": _arrays(vision.forest), "shape": _arrays(vision.shape), "crowd": cohort}
        tables |= {"sharpener": _arrays(self.sharpener), "projection": _arrays(self.projection)}
        for name, arrays in tables.items():
            (folder / f"{name}.safetensors").write_bytes(safetensors.numpy.save(arrays))
        networks = {"aimer": vision.pose_regressor, "verifier": vision.verifier, "weighting": self.weighting}
        for name, network in networks.items():
            (folder / f"{name}.onnx").write_bytes(network.onnx)

    @cached_property
    def fingerprint(self) -> str:
        """Names all that codes, and a weighting adapted to them, depend on."""
        digest = hashlib.sha256(_CODE_RECIPE)
        for model in (self.vision.shape, self.sharpener, self.projection):
            for array in _arrays(model).values():
                digest.update(array.data)
        digest.update(self.cohort.codes.data)
        return digest.hexdigest()[:16]


def _arrays(model: NoseForest | MorphableFace | Sharpener | Projection) -> dict[str, np.ndarray]:
    return {field.name: getattr(model, field.name) for field in fields(model)}
