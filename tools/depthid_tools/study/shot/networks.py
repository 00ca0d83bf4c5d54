"""Two MLPs on the experts' outputs: one weighs the experts, one names the person (sections 4.6.3-6 and 4.7).

`support` is frames x experts x people throughout.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.shot.experts import winners

HIDDEN = 50
LEARNING_RATE = 0.9
BATCH_EPOCHS = 200
LEAST_OUTPUT = 1e-6  # a factor of zero would silence the sum rule altogether


@dataclass(frozen=True)
class Rule:
    """What a network learns from the support and the truth, and how its outputs then decide."""

    targets: Callable[[Floats, Indices], NDArray[np.bool_]]
    decide: Callable[[Floats, Floats], Indices]


WEIGHTING = Rule(  # whether each expert is right, then the sum rule with those weights
    lambda support, truth: winners(support) == truth[:, None],
    lambda support, weights: winners(np.einsum("fep,fe->fp", support, weights)),
)
PRODUCT = Rule(  # who it is, then equation 4.10
    lambda support, truth: np.arange(support.shape[2]) == truth[:, None],
    lambda support, outputs: winners(support.sum(axis=1) * outputs),
)
STACKED = Rule(PRODUCT.targets, lambda _, outputs: winners(outputs))  # the same network, with no sum rule


class OnlineNetwork:
    """A two-layer tanh network, which scikit-learn lacks, that takes one gradient step for each example."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        # The last row of each layer is its bias.
        self.first = random.normal(0, inputs**-0.5, (inputs + 1, HIDDEN))
        self.second = random.normal(0, HIDDEN**-0.5, (HIDDEN + 1, outputs))

    def answer_then_learn(self, example: Floats, target: Floats, rate: float = LEARNING_RATE) -> Floats:
        below = np.append(example, 1)
        hidden = np.append(np.tanh(below @ self.first), 1)
        output: Floats = np.tanh(hidden @ self.second)
        at_output = 2 / len(output) * (output - target) * (1 - output**2)
        at_hidden = (self.second @ at_output * (1 - hidden**2))[:-1]
        self.second -= rate * np.outer(hidden, at_output)
        self.first -= rate * np.outer(below, at_hidden)
        return output


def online(rule: Rule, support: Floats, truth: Indices, seed: int) -> Indices:
    """Each frame, in random order, is answered and then learnt from, true label and all."""
    random = np.random.default_rng(seed)
    inputs, targets = _inputs(support), rule.targets(support, truth).astype(np.float64)
    network, outputs = OnlineNetwork(inputs.shape[1], targets.shape[1], random), np.empty_like(targets)
    for frame in random.permutation(len(inputs)):
        outputs[frame] = network.answer_then_learn(inputs[frame], targets[frame])
    return rule.decide(support, np.clip(outputs, LEAST_OUTPUT, 1))


def transferred(rule: Rule, training: Floats, truth: Indices, support: Floats, seed: int) -> tuple[Indices, Indices]:
    """Answers for `support` from a network trained in batches on `training`: by its outputs, and by their softmax."""
    network = MLPRegressor(hidden_layer_sizes=HIDDEN, activation="tanh", max_iter=BATCH_EPOCHS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(_inputs(training), rule.targets(training, truth))
    outputs = network.predict(_inputs(support)).reshape(len(support), -1)
    return rule.decide(support, np.clip(outputs, LEAST_OUTPUT, 1)), rule.decide(support, softmax(outputs, axis=1))


def _inputs(support: Floats) -> Floats:
    """Each expert's mean posteriors; zeros if it was not hit.

    The thesis rescales these for tanh without saying how. Stretched to -1..1, nearly all are -1, and at its learning
    rate the network saturates and learns nothing.
    """
    shares: Floats = support / np.maximum(support.sum(axis=2, keepdims=True), 1)
    return shares.reshape(len(support), -1)
