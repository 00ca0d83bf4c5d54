import numpy as np
import pytest

from depthid.identity.encode import Encoder
from depthid.identity.index import CodeIndex
from depthid.identity.weigh import score
from depthid.vision.network import Network
from depthid_tools.train.perceptron import Perceptron
from depthid_tools.train.weighting import _MARGIN, _PRIOR, WeightingTrials


@pytest.fixture
def trials(models, faces):
    probes = [list(map(Encoder(models).encode, own[:3])) for own in faces.values()]
    code_index = CodeIndex.of([[own[0].codes] for own in probes])
    return WeightingTrials.of([own[1:] for own in probes], code_index, np.random.default_rng(0)), probes, code_index


def test_onnxruntime_computes_what_was_trained():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((200, 3), np.float32)
    wanted = np.abs(inputs[:, :1]) + inputs[:, 1:2]
    perceptron = Perceptron.random([3, 16, 1], rng)
    perceptron.fit("", lambda: (inputs, lambda out: (out - wanted) / 200), 600, 0.02)
    assert np.abs(perceptron(inputs) - wanted).mean() < 0.05
    assert Network(perceptron.to_onnx())(inputs) == pytest.approx(perceptron(inputs), abs=1e-5)
    assert np.array_equal(Perceptron.from_onnx(perceptron.to_onnx())(inputs), perceptron(inputs))


def test_training_scores_as_the_daemon_does(models, trials):
    made, probes, code_index = trials
    daemon = [score(models.weighting, probe, code_index)[who] for who, own in enumerate(probes) for probe in own[1:]]
    assert made.scores(models.weighting(made.inputs()))[:, 0] == pytest.approx(daemon, abs=0.1)


def test_the_gradient_is_that_of_the_loss(trials):
    made, inputs = trials[0], trials[0].inputs().astype(float)
    perceptron = Perceptron.random([inputs.shape[1], 5, 2], np.random.default_rng(1))
    perceptron.parameters = [array.astype(float) for array in perceptron.parameters]

    def loss():
        scores = made.scores(perceptron(inputs)) + _PRIOR
        impostors = np.exp(-_PRIOR) * (np.logaddexp(0, scores) * made.shares).sum(1)
        return np.mean(np.logaddexp(0, _MARGIN - scores[:, 0]) + impostors)

    for array, gradient in zip(perceptron.parameters, perceptron.gradients(inputs, made.gradient), strict=True):
        at, before = np.unravel_index(np.abs(gradient).argmax(), array.shape), loss()
        array[at] += 1e-7
        assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], rel=1e-2)
