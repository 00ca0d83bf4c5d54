"""A ReLU perceptron trained by Adam on any loss, which scikit-learn's cannot be, and its ONNX form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import onnx
from numpy.random import Generator
from onnx import helper, numpy_helper
from rich.progress import track

from depthid.kernels.arrays import F32x2

# Given the outputs for a batch, the gradient of its mean loss.
Gradient = Callable[[F32x2], F32x2]


@dataclass(eq=False)
class Perceptron:
    """A multilayer perceptron with ReLU activations."""

    parameters: list[np.ndarray]  # each layer's weights, then its biases

    @classmethod
    def random(cls, sizes: Sequence[int], rng: Generator) -> "Perceptron":
        parameters = []
        for inputs, outputs in pairwise(sizes):
            weights = rng.standard_normal((inputs, outputs), np.float32) * np.float32(np.sqrt(2 / inputs))
            parameters += [weights, np.zeros(outputs, np.float32)]
        parameters[-2] *= 0.1
        return cls(parameters)

    @classmethod
    def from_onnx(cls, data: bytes) -> "Perceptron":
        return cls([numpy_helper.to_array(tensor).copy() for tensor in onnx.load_from_string(data).graph.initializer])

    def __call__(self, inputs: F32x2) -> F32x2:
        return self._activations(inputs)[-1]

    def fit(
        self,
        title: str,
        batch: Callable[[], tuple[F32x2, Gradient]],
        steps: int,
        rate: float = 2e-3,
        decay: float = 0.02,
    ) -> "Perceptron":
        """AdamW, with a rate that falls along a cosine."""
        means, squares = ([np.zeros_like(p) for p in self.parameters] for _ in range(2))
        for step in track(range(1, steps + 1), title):
            gradients = self.gradients(*batch())
            speed = np.float32(rate * min(1, step / 100) * (1 + np.cos(np.pi * step / steps)) / 2)
            correction = np.float32(np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
            for p, g, mean, square in zip(self.parameters, gradients, means, squares, strict=True):
                mean += 0.1 * (g - mean)
                square += 0.01 * (g * g + 1e-20 - square)
                p -= speed * (correction * mean / (np.sqrt(square) + 1e-8) + decay * (p.ndim - 1) * p)
        return self

    def gradients(self, inputs: F32x2, gradient: Gradient) -> list[np.ndarray]:
        *layers, outputs = self._activations(inputs)
        error = gradient(outputs).astype(np.float32)
        gradients: list[np.ndarray] = []
        for index in reversed(range(len(layers))):
            gradients[:0] = [layers[index].T @ error, error.sum(0)]
            if index:
                error = error @ self.parameters[2 * index].T * (layers[index] > 0)
        return gradients

    def to_onnx(self) -> bytes:
        layers = len(self.parameters) // 2
        nodes, current = [], "inputs"
        for index in range(layers):
            result = "outputs" if index == layers - 1 else f"sum{index}"
            nodes.append(helper.make_node("Gemm", [current, f"p{2 * index}", f"p{2 * index + 1}"], [result]))
            if result != "outputs":
                current = f"layer{index}"
                nodes.append(helper.make_node("Relu", [result], [current]))
        inputs, outputs = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["cases", len(array)])]
            for name, array in (("inputs", self.parameters[0]), ("outputs", self.parameters[-1]))
        )
        tensors = [numpy_helper.from_array(array, f"p{index}") for index, array in enumerate(self.parameters)]
        graph = helper.make_graph(nodes, "perceptron", inputs, outputs, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _activations(self, inputs: F32x2) -> list[F32x2]:
        layers = [inputs]
        for weights, biases in zip(self.parameters[::2], self.parameters[1::2], strict=True):
            layers.append(layers[-1] @ weights + biases)
            if biases is not self.parameters[-1]:
                np.maximum(layers[-1], 0, out=layers[-1])
        return layers
