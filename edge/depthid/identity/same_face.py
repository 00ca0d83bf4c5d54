"""Decides whether two sets of views show one face, and sorts mixed frames by face.

The scores were chosen on real people; docs/enrolling.md has the measurements.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.identity.models import Models
from depthid.identity.people import View
from depthid.identity.vote import Ballot
from depthid.identity.weigh import score
from depthid.kernels.arrays import F64x2

SAME_FACE_SCORE = 7.5  # the median of several frames; another person's stays below it
_FEW_FRAMES_PENALTY = 2.0  # divided by the number of frames: the median of a few strays further
# Degrees between two sets' poses, and the share of the score then required. A turn lowers strangers' scores too.
_POSE_ALLOWANCE = ((5.0, 20.0, 40.0), (1.0, 0.55, 0.35))


class FaceComparer:
    """Compares stored views by their surfaces, so it does not matter which models made their codes."""

    def __init__(self, models: Models) -> None:
        self._models, self._probe = models, cache(Encoder(models).probe_of_view)

    def margin(self, first: Sequence[View], second: Sequence[View]) -> float:
        """Above zero if they show one face. Either may be the one that covers the other's poses."""
        one, other = ([self._probe(view) for view in views] for views in (first, second))
        return max(_margin(self._models, one, other), _margin(self._models, other, one))

    def faces(self, views: Sequence[View]) -> list[int]:
        """How many of the views show each face, most first. One stray view is not counted as a face."""
        groups = group_by_face(self._models, list(map(self._probe, views)), [(v.yaw, v.pitch) for v in views])
        return sorted((len(group) for group in groups if len(group) > 1), reverse=True)


def group_by_face(models: Models, probes: Sequence[Probe], angles: Sequence[tuple[float, float]]) -> list[list[int]]:
    """The places in `probes` of each face's frames. `angles` holds each frame's yaw and pitch.

    Frames that plainly match are clustered first. The largest cluster then takes in every other that matches it as a
    whole, which one lucky pair of frames cannot bring about.
    """
    ballot = Ballot.of([[probe.codes] for probe in probes])
    scores = np.array([score(models.weighting, probe, ballot, len(probes)) for probe in probes])
    scores = (scores + scores.T) / 2
    poses = np.array(angles)
    turns: F64x2 = np.linalg.norm(poses[:, None] - poses, axis=2)

    def margin(first: list[int], second: list[int]) -> float:
        fewer, more = sorted((first, second), key=len)
        pose_share = float(np.interp(np.median(turns[np.ix_(fewer, more)].min(1)), *_POSE_ALLOWANCE))
        return _margin(models, [probes[place] for place in fewer], [probes[place] for place in more], pose_share)

    clusters, groups = sorted(_average_linkage(scores, _required(1)), key=len), []
    while clusters:
        group = clusters.pop()
        while clusters and max(margins := [margin(cluster, group) for cluster in clusters]) > 0:
            group += clusters.pop(int(np.argmax(margins)))
        groups.append(sorted(group))
    return groups


def _required(frames: int, pose_share: float = 1.0) -> float:
    return SAME_FACE_SCORE * pose_share + _FEW_FRAMES_PENALTY / frames


def _margin(models: Models, probes: Sequence[Probe], entry: Sequence[Probe], pose_share: float = 1.0) -> float:
    ballot = Ballot.of([[probe.codes for probe in entry]])
    median = float(np.median([score(models.weighting, probe, ballot)[0] for probe in probes]))
    return median - _required(len(probes), pose_share)


def _average_linkage(scores: F64x2, least: float) -> list[list[int]]:
    """Joins clusters for as long as the mean score between two is at least `least`."""
    clusters, totals = [[place] for place in range(len(scores))], scores.copy()
    while len(clusters) > 1:
        sizes = np.array([len(cluster) for cluster in clusters])
        means = np.where(np.tri(len(clusters), dtype=bool), -np.inf, totals / np.outer(sizes, sizes))
        first, second = map(int, np.unravel_index(means.argmax(), means.shape))
        if means[first, second] < least:
            break
        clusters[first] += clusters.pop(second)
        totals[first] += totals[second]
        totals[:, first] += totals[:, second]
        totals = np.delete(np.delete(totals, second, 0), second, 1)
    return clusters
