"""Stage 8: a network says what each region's vote is worth on this face, and the sum rule adds the votes up."""

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import CONDITIONS, Probe
from depthid.identity.people import REGIONS
from depthid.identity.vote import NO_VOTE, UNSEEN, Ballot
from depthid.kernels.arrays import F32x1, F32x2, I8x2, I32x1
from depthid.kernels.kernel import Kernel
from depthid.vision.network import Network

# The network's outputs: each region's log weight, the log of a factor on the crowd's distance there,
# a bias, and the log of what each e-fold of a person's views costs them.
WEIGHTS, LEVELS, BIAS, VIEW_COST = slice(0, REGIONS), slice(REGIONS, 2 * REGIONS), 2 * REGIONS, 2 * REGIONS + 1
OUTPUTS = VIEW_COST + 1


def score(weighting: Network, probe: Probe, ballot: Ballot) -> F32x1:
    """For each person, the log of how much likelier the probe is to be them than to be a stranger."""
    distances = ballot.nearest(probe.codes)
    scores = np.empty(len(distances), np.float32)
    sum_rule(distances, ballot.starts, probe.codes, probe.crowd, weighting(probe.conditions[None])[0], scores)
    return scores


def adapted_weighting(onnx: bytes) -> Network:
    try:
        network = Network(onnx)
        outputs = network(np.zeros((1, CONDITIONS), np.float32))
        if outputs.shape != (1, OUTPUTS) or outputs.dtype != np.float32 or not np.isfinite(outputs).all():
            raise ValueError("wrong outputs")
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise DepthidError('The gallery\'s adapted weighting is unusable. Run "depthid train --data" again.') from error
    return network


@Kernel
def sum_rule(distances: F32x2, starts: I32x1, codes: I8x2, crowd: F32x1, outputs: F32x1, scores: F32x1) -> None:
    """sum(weight * (c - d) / (c + d)) + bias - cost * log(views), over the regions that both sides saw.

    The fraction is a person's share of the region's inverse-distance vote, less the crowd's share.
    """
    weights, levels = np.exp(outputs[:REGIONS]), crowd * np.exp(outputs[REGIONS:BIAS])
    cost = np.exp(outputs[VIEW_COST])
    for region in range(REGIONS):
        if codes[region, 0] == UNSEEN:
            weights[region] = 0
    for person in range(len(scores)):
        total = np.float32(0)
        for region in range(distances.shape[1]):
            distance = distances[person, region]
            lead = (levels[region] - distance) / (levels[region] + distance)
            total += weights[region] * lead * np.float32(distance < np.float32(NO_VOTE // 2))
        scores[person] = total + outputs[BIAS] - cost * np.log(np.float32(max(starts[person + 1] - starts[person], 1)))
