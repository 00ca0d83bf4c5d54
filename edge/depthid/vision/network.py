"""Runs ONNX networks on one thread and in little memory."""

import onnxruntime

from depthid.kernels.arrays import F32x2


class Network:
    """A small ONNX network with one input and one output, each with a row per case."""

    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # More threads would spin between frames, and an arena would hold megabytes for inputs of kilobytes.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        self.onnx = onnx
        self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs: F32x2) -> F32x2:
        outputs: F32x2 = self._session.run(["outputs"], {"inputs": inputs})[0]
        return outputs

    def __reduce__(self) -> tuple[type["Network"], tuple[bytes]]:
        """Sessions cannot be sent to worker processes."""
        return Network, (self.onnx,)
