"""The small convolutional network that verifies heads, and its ONNX form. It is trained as a perceptron is."""

import numpy as np
import onnx
from numpy.random import Generator
from onnx import helper, numpy_helper
from scipy import sparse

from depthid.kernels.arrays import F32x2
from depthid.vision.heads import ACROSS, DOWN, INPUTS, OUTPUTS, SLOPE_COLUMNS, SLOPE_ROWS
from depthid_tools.train.perceptron import Gradient, Perceptron

_CHANNELS, _HIDDEN = (24, 48), 80
_WINDOW = 4, 3  # of the second convolution
_ROWS, _COLUMNS, (_TOP, _BOTTOM), (_LEFT, _RIGHT) = len(DOWN), len(ACROSS), SLOPE_ROWS, SLOPE_COLUMNS
# The outline, the depths and the slopes: each one's shape, and its convolution's side, stride and padding.
_PARTS = (
    ((1, _ROWS, _COLUMNS), 4, 2, (0, 0, 0, 0)),
    ((1, _ROWS // 2, _COLUMNS // 2), 2, 1, (0, 0, 0, 0)),
    ((2, _BOTTOM - _TOP, _RIGHT - _LEFT), 3, 2, (_TOP, _LEFT, _ROWS - 1 - _BOTTOM, _COLUMNS - 1 - _RIGHT)),
)


def _windows(cells: np.ndarray, shape: tuple[int, int], stride: int = 2) -> np.ndarray:
    """The cells of each window: rows x columns x cells."""
    windows = np.lib.stride_tricks.sliding_window_view(cells, shape)[::stride, ::stride]
    return windows.reshape(*windows.shape[:2], -1)


def _taps() -> tuple[np.ndarray, np.ndarray]:
    """What each position of the two convolutions reads: inputs, of which `INPUTS` is a zero; then first positions."""
    parts, taken = [], 0
    for shape, side, stride, (top, left, bottom, right) in _PARTS:
        planes = taken + np.arange(np.prod(shape)).reshape(shape)
        padded = np.pad(planes, ((0, 0), (top, bottom), (left, right)), constant_values=INPUTS)
        parts += [_windows(plane, (side, side), stride) for plane in padded]
        taken += planes.size
    first = np.concatenate([*parts, np.full_like(parts[0][..., :1], INPUTS - 1)], axis=2)
    second = _windows(np.arange(first[..., 0].size).reshape(first.shape[:2]), _WINDOW)
    return first.reshape(-1, first.shape[2]), second.reshape(-1, second.shape[2])


_FIRST, _SECOND = _taps()
# Training keeps a row for each value and a column for each case, so that gathering windows only copies whole rows.
_SECOND_ROWS = (_SECOND.T[:, None] + len(_FIRST) * np.arange(_CHANNELS[0])[:, None]).ravel()
_SCATTER = sparse.csr_array((np.ones(len(_SECOND_ROWS), np.float32), (_SECOND_ROWS, np.arange(len(_SECOND_ROWS)))))


class HeadConvnet(Perceptron):
    """Two strided convolutions over a head's patch, and two dense layers."""

    @classmethod
    def untrained(cls, rng: Generator) -> "HeadConvnet":
        parameters = []
        for shape in ((_FIRST.shape[1], _CHANNELS[0]), (_SECOND.shape[1] * _CHANNELS[0], _CHANNELS[1])):
            parameters += [rng.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5, np.zeros(shape[1], "f4")]
        return cls(parameters + Perceptron.random([len(_SECOND) * _CHANNELS[1], _HIDDEN, OUTPUTS], rng).parameters)

    def __call__(self, inputs: F32x2) -> F32x2:
        return Perceptron(self.parameters[4:])(self._convolved(inputs)[-1].reshape(-1, len(inputs)).T)

    def gradients(self, inputs: F32x2, gradient: Gradient) -> list[np.ndarray]:
        windows, first, gathered, second = self._convolved(inputs)
        _, _, kernel, _, dense, dense_bias, last, last_bias = self.parameters
        flat = second.reshape(-1, len(inputs))
        hidden = np.maximum(dense.T @ flat + dense_bias[:, None], 0)
        at_output = gradient(hidden.T @ last + last_bias).astype(np.float32).T
        at_hidden = last @ at_output * (hidden > 0)
        at_second = (dense @ at_hidden).reshape(second.shape) * (second > 0)
        at_first = (_SCATTER @ (kernel @ at_second).reshape(-1, len(inputs))).reshape(first.shape) * (first > 0)
        layers = (windows, at_first), (gathered, at_second), (flat, at_hidden), (hidden, at_output)
        return [part for below, error in layers for part in (below @ error.T, error.sum(1))]

    def to_onnx(self) -> bytes:
        """The first convolution is a sum of one for each part of the inputs."""
        node, (first, bias, second, *rest) = helper.make_node, self.parameters
        nodes = [node("Split", ["inputs", "sizes"], [f"part{n}" for n in range(len(_PARTS) + 1)], axis=1)]
        weights = {"bias": bias, "second": second.T.reshape(_CHANNELS[1], *_WINDOW, -1).transpose(0, 3, 1, 2)}
        shapes, taken = {"sizes": [*(np.prod(part[0]) for part in _PARTS), 1], "single": [-1, 1, 1, 1]}, 0
        for n, (shape, side, stride, pads) in enumerate(_PARTS):
            taps = shape[0] * side**2
            weights[f"first{n}"], shapes[f"shape{n}"] = (
                first[taken : taken + taps].T.reshape(-1, shape[0], side, side),
                [-1, *shape],
            )
            sources, taken = [f"image{n}", f"first{n}", *["bias"] * (n == 0)], taken + taps
            nodes.append(node("Reshape", [f"part{n}", f"shape{n}"], [f"image{n}"]))
            nodes.append(node("Conv", sources, [f"sum{n}"], strides=[stride] * 2, pads=pads))
        weights |= {"range": first[-1].reshape(-1, 1, 1)} | {f"p{n}": array for n, array in enumerate(rest)}
        nodes += [
            node("Reshape", ["part3", "single"], ["image3"]),
            node("Mul", ["image3", "range"], ["sum3"]),
            node("Sum", [f"sum{n}" for n in range(4)], ["convolved"]),
            node("Relu", ["convolved"], ["layer1"]),
            node("Conv", ["layer1", "second", "p0"], ["again"], strides=[2, 2]),
            node("Relu", ["again"], ["layer2"]),
            node("Flatten", ["layer2"], ["flat"]),
            node("Gemm", ["flat", "p1", "p2"], ["dense"]),
            node("Relu", ["dense"], ["layer3"]),
            node("Gemm", ["layer3", "p3", "p4"], ["outputs"]),
        ]
        tensors = [numpy_helper.from_array(np.array(values, np.int64), name) for name, values in shapes.items()]
        tensors += [numpy_helper.from_array(np.ascontiguousarray(array), name) for name, array in weights.items()]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["cases", size])]
            for name, size in (("inputs", INPUTS), ("outputs", OUTPUTS))
        )
        graph = helper.make_graph(nodes, "head verifier", inputs, outputs, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _convolved(self, inputs: F32x2) -> tuple[F32x2, F32x2, F32x2, F32x2]:
        """Each convolution's windows and activations, with a column for each case at each position."""
        padded = np.zeros((INPUTS + 1, len(inputs)), inputs.dtype)
        padded[:INPUTS] = inputs.T
        windows = padded[_FIRST.T].reshape(_FIRST.shape[1], -1)
        first = _activated(windows, *self.parameters[:2])
        gathered = first.reshape(-1, len(inputs))[_SECOND_ROWS].reshape(len(self.parameters[2]), -1)
        return windows, first, gathered, _activated(gathered, *self.parameters[2:4])


def _activated(windows: F32x2, kernel: F32x2, bias: np.ndarray) -> F32x2:
    sums: F32x2 = kernel.T @ windows
    sums += bias[:, None]
    return np.maximum(sums, 0, out=sums)
