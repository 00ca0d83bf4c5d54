"""Stage 8: a network says what each region's vote is worth, and the sum rule adds the votes up.

A region's vote is a normalised score, (c - d) / (c + d), from the distances to the cohort (c) and to the person (d).
The network sees one region of one person at a time, so its inputs never change with the gallery.
"""

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import CONDITIONS, Probe
from depthid.identity.index import NO_VOTE, UNSEEN, CodeIndex
from depthid.identity.people import CODE_LENGTH, REGIONS
from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F32x3, I8x2, I8x3, I32x1, I32x2, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.vision.describe import KEYPOINTS
from depthid.vision.network import Network

SHORTLIST = 4  # people whose votes the network weighs; the rest are too far behind to matter

# The network's inputs, in the order that it was trained with. First this region's vote: its normalised score, those of
# the nearest view and of the views' mean, whether both sides saw it, the views' scatter, and how usual their mean is.
_REGION_INPUTS, _FACE_INPUTS = 6, 8
NORMALISED_SCORE, _NEAREST_SCORE, _CENTRE_SCORE, _VOTED, _SCATTER, _TYPICALITY = range(_REGION_INPUTS)
# Then the votes of all regions, with a sum for each of the four `_ZONES`, and then the probe's conditions.
_MEAN_SCORE, _SCORE_SPREAD, _FIRST_ZONE, _VOTED_SHARE, _MEAN_SCATTER = 0, 1, 2, 6, 7
_LOG_WEIGHT, _BIAS = range(2)  # its outputs
FACTS = _REGION_INPUTS + _FACE_INPUTS + CONDITIONS

# The last inputs say which region it is; mirror images count as one.
_KINDS = np.unique(np.abs(KEYPOINTS[:, 0]).round(3) + 1j * KEYPOINTS[:, 1], return_inverse=True)[1]
PLACES = np.eye(_KINDS.max() + 1, dtype=np.float32)[_KINDS]
INPUTS = FACTS + PLACES.shape[1]
_ZONES = np.digitize(KEYPOINTS[:, 1], [-0.05, -0.01, 0.01]).astype(np.int32)  # forehead, eyes, nose, mouth
# Other sizes are tried for a face that is a little like someone, but not plainly them. Size tells people apart, and
# each try is one more chance for a stranger, hence the penalty.
_RESCALE_FROM, _RESCALE_UNTIL, _RESCALE_PENALTY = 0.0, 15.0, 1.5
_SHRINK = 0.9  # people's true codes lie a little nearer the population's mean than their views do


def score(weighting: Network, probe: Probe, code_index: CodeIndex, weighed: int = SHORTLIST) -> F32x1:
    """For each person, the log of how much likelier the probe is to be them than to be a stranger.

    Beyond the `weighed` closest, scores only keep people in order.
    """
    scores = _score_at_one_size(weighting, probe, code_index, weighed)
    if probe.rescaled and len(scores) and _RESCALE_FROM < scores.max() < _RESCALE_UNTIL:
        for other in probe.rescaled:
            np.maximum(scores, _score_at_one_size(weighting, other, code_index, weighed) - _RESCALE_PENALTY, out=scores)
    return scores


def _score_at_one_size(weighting: Network, probe: Probe, code_index: CodeIndex, weighed: int) -> F32x1:
    distances = code_index.nearest(probe.codes)
    scores = np.empty(len(distances), np.float32)
    if not len(scores):
        return scores
    equal_votes(distances, probe.codes, probe.cohort, scores)
    shortlist = (-scores).argsort()[:weighed].astype(np.int32)
    inputs = network_inputs(probe, code_index, distances, shortlist)
    sum_rule(inputs, weighting(inputs.reshape(-1, INPUTS)), shortlist, scores)
    return scores


def network_inputs(probe: Probe, code_index: CodeIndex, distances: F32x2, people: I32x1) -> F32x3:
    inputs = np.empty((len(people), REGIONS, INPUTS), np.float32)
    fill_vote_inputs(
        code_index.codes, code_index.norms, code_index.starts, distances, people,
        probe.codes, probe.cohort, probe.conditions, PLACES, _ZONES, inputs,
    )  # fmt: skip
    return inputs


def adapted_weighting(onnx: bytes) -> Network:
    try:
        network = Network(onnx)
        outputs = network(np.zeros((REGIONS, INPUTS), np.float32))
        if outputs.shape != (REGIONS, 2) or outputs.dtype != np.float32 or not np.isfinite(outputs).all():
            raise ValueError("wrong outputs")
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise DepthidError('The gallery\'s adapted weighting is unusable. Run "depthid train --data" again.') from error
    return network


@inline
def _normalised_score(cohort: float, distance: float) -> float:
    return (cohort - distance) / (cohort + distance)


@Kernel
def equal_votes(distances: F32x2, query: I8x2, cohort: F32x1, totals: F32x1) -> None:
    """Each person's normalised scores, summed over the regions that both sides saw."""
    limits = np.empty(REGIONS, np.float32)
    for region in range(REGIONS):
        limits[region] = 0 if query[region, 0] == UNSEEN else NO_VOTE // 2
    for person in range(len(totals)):
        total = f32(0)
        for region in range(distances.shape[1]):
            distance = distances[person, region]
            total += _normalised_score(cohort[region], distance) * f32(distance < limits[region])
        totals[person] = total


@inline
def _add_views(codes: I8x2, norms: I32x2, first: int, last: int, sums: I32x1, views: I32x1, squares: I32x1) -> None:
    """Over the views that saw each region: the sum of their codes, their number, and the sum of their norms."""
    for view in range(first, last):
        # One long loop over everything, then taking back the few unseen regions, is what vectorises.
        values = codes[view]
        for k in range(len(values)):
            sums[k] += values[k]
        for region in range(REGIONS):
            if norms[view, region] == NO_VOTE:
                for k in range(region * CODE_LENGTH, (region + 1) * CODE_LENGTH):
                    sums[k] -= values[k]
            else:
                views[region] += 1
                squares[region] += norms[view, region]


@Kernel
def fill_vote_inputs(
    codes: I8x3, norms: I32x2, starts: I32x1, distances: F32x2, people: I32x1,
    query: I8x2, cohort: F32x1, conditions: F32x2, places: F32x2, zones: I32x1, inputs: F32x3,
) -> None:  # fmt: skip
    """The inputs that describe each person's votes, scaled to about -1 to 1, and then the conditions and places."""
    sums, face = np.empty(REGIONS * CODE_LENGTH, np.int32), np.empty(_FACE_INPUTS, np.float32)
    views, squares = np.empty(REGIONS, np.int32), np.empty(REGIONS, np.int32)
    for row in range(len(people)):
        person, filled = people[row], inputs[row]
        sums[:], views[:], squares[:] = 0, 0, 0
        _add_views(codes.reshape(len(codes), -1), norms, starts[person], starts[person + 1], sums, views, squares)
        face[:] = 0
        for region in range(REGIONS):
            filled[region, :_REGION_INPUTS] = 0
            if query[region, 0] == UNSEEN or distances[person, region] >= NO_VOTE // 2:
                continue
            first = region * CODE_LENGTH
            sizes = gaps = simd.zeros()
            for k in range(first, first + CODE_LENGTH, simd.WIDTH):
                centre = simd.load(sums, k) * (1 / views[region])
                offset = simd.load(query, k) - _SHRINK * centre
                sizes, gaps = sizes + centre * centre, gaps + offset * offset
            size, gap = simd.total(sizes), simd.total(gaps)
            level, nearest = cohort[region], distances[person, region]
            vote = _normalised_score(level, (nearest + gap) / 2)
            scatter = np.sqrt(max(squares[region] / views[region] - size, 0) / level)
            filled[region, NORMALISED_SCORE], filled[region, _VOTED], filled[region, _SCATTER] = (
                vote,
                1,
                2 * scatter - 1,
            )
            filled[region, _NEAREST_SCORE] = 3 * _normalised_score(level, nearest)
            filled[region, _CENTRE_SCORE] = 3 * _normalised_score(level, gap)
            filled[region, _TYPICALITY] = 3 * _normalised_score(level, size)
            face[_MEAN_SCORE] += vote
            face[_SCORE_SPREAD] += vote * vote
            face[_FIRST_ZONE + zones[region]] += vote / 2
            face[_VOTED_SHARE] += 1
            face[_MEAN_SCATTER] += scatter
        voted = max(face[_VOTED_SHARE], 1)
        face[_SCORE_SPREAD] = 8 * np.sqrt(max(face[_SCORE_SPREAD] / voted - (face[_MEAN_SCORE] / voted) ** 2, 0)) - 1
        face[_MEAN_SCORE], face[_MEAN_SCATTER] = 5 * face[_MEAN_SCORE] / voted, 2 * face[_MEAN_SCATTER] / voted - 1
        face[_VOTED_SHARE] = 4 * face[_VOTED_SHARE] / REGIONS - 3
        for region in range(REGIONS):
            for k in range(_FACE_INPUTS):
                filled[region, _REGION_INPUTS + k] = face[k]
            for k in range(CONDITIONS):
                filled[region, FACTS - CONDITIONS + k] = conditions[region, k]
            for k in range(INPUTS - FACTS):
                filled[region, FACTS + k] = places[region, k]


@Kernel
def sum_rule(inputs: F32x3, outputs: F32x2, shortlist: I32x1, scores: F32x1) -> None:
    """sum(weight * normalised score + bias) for the shortlist, in place of the equal votes that `scores` holds.

    Everyone else keeps their distance behind the last of the shortlist.
    """
    weighed = np.zeros(len(shortlist), np.float32)
    for row in range(len(shortlist)):
        for region in range(REGIONS):
            at = row * REGIONS + region
            weighed[row] += (
                np.exp(outputs[at, _LOG_WEIGHT]) * inputs[row, region, NORMALISED_SCORE] + outputs[at, _BIAS]
            )
    scores += weighed.min() - scores[shortlist[-1]]
    for row in range(len(shortlist)):
        scores[shortlist[row]] = weighed[row]
