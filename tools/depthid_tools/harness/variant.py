"""Which models are measured. Processes pass each other this small description, and load the models once."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.models import Models


@dataclass(frozen=True)
class Variant:
    """A set of models to measure, with or without the fusion of frames."""

    name: str = "complete"
    folder: Path | None = None  # the shipped models if None
    fusion: bool = True

    def with_ablations(self, folder: Path) -> list["Variant"]:
        """This one first, then one for each folder of models in `folder`, and this one without fusion."""
        found = sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []
        if not found:
            raise DepthidError(f'{folder} holds no folders of models. Make them with "depthid train --ablations".')
        return [self, *(Variant(path.name, path) for path in found), replace(self, name="no-fusion", fusion=False)]


SHIPPED = Variant()


@cache
def models_of(variant: Variant = SHIPPED) -> Models:
    models = Models.load(variant.folder)
    return models if variant.fusion else replace(models, fusion_frames=1)
