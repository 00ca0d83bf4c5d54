"""Recognises enrolled people from depth alone and publishes identity events over MQTT."""

import os

__version__ = "0.1.0"

# Both libraries read these when first imported. onnxruntime would otherwise report to its maker,
# and OpenBLAS would start a thread per core for matrices far too small to share out.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
