"""The small convolutional network that verifies heads, and its ONNX form. It is trained as a perceptron is."""

import numpy as np
import onnx
from numpy.random import Generator
from onnx import helper, numpy_helper

from depthid.kernels.arrays import F32x2
from depthid.vision.heads import ACROSS, DOWN, INPUTS, OUTPUTS, SLOPE_COLUMNS, SLOPE_ROWS
from depthid_tools.train.perceptron import Gradient, Perceptron

_CHANNELS, _HIDDEN = (20, 32), 64


def _windows(cells: np.ndarray, shape: tuple[int, int], stride: int = 2) -> np.ndarray:
    """The cells of each window: rows x columns x cells."""
    windows = np.lib.stride_tricks.sliding_window_view(cells, shape)[::stride, ::stride]
    return windows.reshape(*windows.shape[:2], -1)


def _taps() -> tuple[np.ndarray, np.ndarray]:
    """What each position of the two convolutions reads: inputs, of which `INPUTS` is a zero; then first positions."""
    shape = len(DOWN), len(ACROSS)
    cells = shape[0] * shape[1]
    outline = np.arange(cells).reshape(shape)
    depths = cells + np.arange(cells // 4).reshape(shape[0] // 2, -1)
    slopes = np.full((2, *shape), INPUTS)
    measured = slopes[:, slice(*SLOPE_ROWS), slice(*SLOPE_COLUMNS)]
    measured[:] = depths.max() + 1 + np.arange(measured.size).reshape(measured.shape)
    parts = [_windows(outline, (4, 4)), _windows(depths, (2, 2), 1), *(_windows(s[:-1, :-1], (3, 3)) for s in slopes)]
    first = np.concatenate([*parts, np.full_like(parts[0][..., :1], INPUTS - 1)], axis=2)
    second = _windows(np.arange(first[..., 0].size).reshape(first.shape[:2]), (4, 3))
    return first.reshape(-1, first.shape[2]), second.reshape(-1, second.shape[2])


_FIRST, _SECOND = _taps()


class HeadConvnet(Perceptron):
    """Two strided convolutions over a head's patch, and two dense layers."""

    @classmethod
    def untrained(cls, rng: Generator) -> "HeadConvnet":
        parameters = []
        for shape in ((_FIRST.shape[1], _CHANNELS[0]), (_SECOND.shape[1] * _CHANNELS[0], _CHANNELS[1])):
            parameters += [rng.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5, np.zeros(shape[1], "f4")]
        return cls(parameters + Perceptron.random([len(_SECOND) * _CHANNELS[1], _HIDDEN, OUTPUTS], rng).parameters)

    def __call__(self, inputs: F32x2) -> F32x2:
        return Perceptron(self.parameters[4:])(self._convolved(inputs)[-1].reshape(len(inputs), -1))

    def gradients(self, inputs: F32x2, gradient: Gradient) -> list[np.ndarray]:
        windows, first, gathered, second = self._convolved(inputs)
        _, _, kernel, _, dense, dense_bias, last, last_bias = self.parameters
        flat = second.reshape(len(inputs), -1)
        hidden = np.maximum(flat @ dense + dense_bias, 0)
        at_output = gradient(hidden @ last + last_bias).astype(np.float32)
        at_hidden = at_output @ last.T * (hidden > 0)
        at_second = (at_hidden @ dense.T * (flat > 0)).reshape(second.shape)
        at_gathered = (at_second @ kernel.T).reshape(len(inputs), *_SECOND.shape, -1)
        spread = np.eye(len(_FIRST), dtype=np.float32)[:, _SECOND.ravel()]
        at_first = (spread @ at_gathered.reshape(len(inputs), _SECOND.size, -1)).reshape(first.shape) * (first > 0)
        layers = (windows, at_first), (gathered, at_second), (flat, at_hidden), (hidden, at_output)
        return [part for below, error in layers for part in (below.T @ error, np.ones(len(error), "f4") @ error)]

    def to_onnx(self) -> bytes:
        node = helper.make_node
        nodes = [node("Pad", ["inputs", "padding"], ["layer0"])]
        for n in range(4):
            source = f"layer{n}"
            if n == 1:
                nodes.append(node("Reshape", [source, "positions"], [source := "unfolded"]))
            if n < 2:
                nodes.append(node("Gather", [source, f"taps{n}"], [source := f"windows{n}"], axis=1))
            nodes.append(node("Reshape", [source, f"rows{n}"], [f"flat{n}"]))
            nodes.append(node("Gemm", [f"flat{n}", f"p{2 * n}", f"p{2 * n + 1}"], ["outputs" if n == 3 else f"sum{n}"]))
            if n < 3:
                nodes.append(node("Relu", [f"sum{n}"], [f"layer{n + 1}"]))
        indices = {"padding": [0, 0, 0, 1], "positions": [-1, len(_FIRST), _CHANNELS[0]], "taps0": _FIRST}
        indices |= {"taps1": _SECOND} | {f"rows{n}": [-1, len(self.parameters[2 * n])] for n in range(4)}
        tensors = [numpy_helper.from_array(np.array(values, np.int64), name) for name, values in indices.items()]
        tensors += [numpy_helper.from_array(array, f"p{index}") for index, array in enumerate(self.parameters)]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["cases", size])]
            for name, size in (("inputs", INPUTS), ("outputs", OUTPUTS))
        )
        graph = helper.make_graph(nodes, "head verifier", inputs, outputs, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _convolved(self, inputs: F32x2) -> tuple[F32x2, F32x2, F32x2, F32x2]:
        """Each convolution's windows and activations, with a row for each position of each case."""
        windows = np.pad(inputs, ((0, 0), (0, 1))).take(_FIRST, axis=1).reshape(-1, _FIRST.shape[1])
        first = np.maximum(windows @ self.parameters[0] + self.parameters[1], 0)
        gathered = (
            first.reshape(len(inputs), len(_FIRST), -1).take(_SECOND, axis=1).reshape(-1, len(self.parameters[2]))
        )
        return windows, first, gathered, np.maximum(gathered @ self.parameters[2] + self.parameters[3], 0)
