import numpy as np
import pytest

from depthid.vision.heads import INPUTS
from depthid.vision.network import Network
from depthid_tools.train.head_convnet import HeadConvnet


def test_the_onnx_form_and_the_gradients_agree_with_the_network():
    rng = np.random.default_rng(0)
    network, inputs = HeadConvnet.untrained(rng), rng.standard_normal((5, INPUTS), np.float32)
    assert Network(network.to_onnx())(inputs) == pytest.approx(network(inputs), abs=1e-4)
    network.parameters = [array.astype(float) for array in network.parameters]
    for array, gradient in zip(network.parameters, network.gradients(inputs, lambda outputs: outputs), strict=True):
        step, before = 1e-7 * np.sign(gradient), (network(inputs) ** 2).sum() / 2
        array += step
        assert (network(inputs) ** 2).sum() / 2 - before == pytest.approx((step * gradient).sum(), rel=0.01)
