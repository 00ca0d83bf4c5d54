"""Recognises enrolled people from depth alone and publishes identity events over MQTT.

The names here are the Python interface. The modules below them may change in any release.
"""

import os
from importlib import import_module

__version__ = "0.2.0.dev0"
__all__ = ["Camera", "DepthidError", "Enrolment", "FaceResult", "GalleryFile", "Pipeline", "Reason"]

# onnxruntime reads this when first imported, and would otherwise report to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

TYPE_CHECKING = False  # type checkers know the name, and importing `typing` would take longer than all else here
if TYPE_CHECKING:
    from depthid.api.camera import Camera
    from depthid.api.gallery_file import Enrolment, GalleryFile
    from depthid.api.pipeline import Pipeline
    from depthid.errors import DepthidError
    from depthid.identity.face_result import FaceResult
    from depthid.vision.face import Reason
else:
    # Each is imported on first use, so that a command loads only what it needs.
    _MODULES = {
        "Camera": "api.camera",
        "DepthidError": "errors",
        "Enrolment": "api.gallery_file",
        "FaceResult": "identity.face_result",
        "GalleryFile": "api.gallery_file",
        "Pipeline": "api.pipeline",
        "Reason": "vision.face",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
