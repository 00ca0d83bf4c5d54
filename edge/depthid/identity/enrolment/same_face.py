"""Decides whether two sets of views show one face, and sorts mixed frames by face.

The scores were chosen on real people; docs/enrolling.md has the measurements.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.people import View
from depthid.identity.weigh import score
from depthid.kernels.arrays import F64x2
from depthid.vision.height_map import FITTED

SAME_FACE_SCORE = 6.0  # the median of several frames; another person's stays below it
_FEW_FRAMES_PENALTY = 2.0  # divided by the number of frames: the median of a few strays further
# Degrees between two sets' poses, and the share of the score then required. A turn lowers strangers' scores too.
_POSE_ALLOWANCE = ((5.0, 20.0, 40.0), (1.0, 0.55, 0.35))
DOUBT = 2.0  # a score this little short of the requirement shows neither one face nor two


@dataclass(frozen=True, slots=True)
class FaceSample:
    """One frame or view of a face, as it is compared."""

    probe: Probe
    yaw: float
    pitch: float
    shared_likeness: float  # what a stranger of the same unusual size would score for that alone


class FaceComparer:
    """Compares stored views by their surfaces, so it does not matter which models made their codes."""

    def __init__(self, models: Models) -> None:
        self._models, encoder = models, Encoder(models)

        @cache
        def sample(view: View) -> FaceSample:
            height_map = encoder.height_map_of_view(view)
            likeness = models.vision.proportions.measure(height_map[FITTED]).shared_likeness
            probe = encoder.probe(height_map, view.yaw, view.pitch, view.pixel_m)
            return FaceSample(probe, view.yaw, view.pitch, likeness)

        self._sample = sample

    def margin(self, first: Sequence[View], second: Sequence[View]) -> float:
        """Above zero if they show one face. Either may be the one that covers the other's poses."""
        one, other = (list(map(self._sample, views)) for views in (first, second))
        return max(_margin(self._models, one, other), _margin(self._models, other, one))

    def several_faces(self, views: Sequence[View]) -> bool:
        """Only if beyond doubt: stored views were chosen to differ. One stray view is not counted as a face."""
        groups = group_by_face(self._models, list(map(self._sample, views)), DOUBT)
        return sum(len(group) > 1 for group in groups) > 1


def group_by_face(models: Models, samples: Sequence[FaceSample], allowance: float = 0.0) -> list[list[int]]:
    """The places in `samples` of each face's frames. `allowance` lowers the score at which clusters are joined.

    Frames that plainly match are clustered first. The largest cluster then takes in every other that matches it as a
    whole, which one lucky pair of frames cannot bring about.
    """
    code_index = CodeIndex.of([[sample.probe.codes] for sample in samples])
    scores = np.array([score(models.weighting, sample.probe, code_index, len(samples)) for sample in samples])
    likeness, poses = np.array([one.shared_likeness for one in samples]), np.array([(s.yaw, s.pitch) for s in samples])
    pairs = (scores + scores.T) / 2 - np.minimum.outer(likeness, likeness)
    turns = np.linalg.norm(poses[:, None] - poses, axis=2)

    def margin(first: list[int], second: list[int]) -> float:
        fewer, more = sorted((first, second), key=len)
        pose_share = float(np.interp(np.median(turns[np.ix_(fewer, more)].min(1)), *_POSE_ALLOWANCE))
        return _margin(models, [samples[place] for place in fewer], [samples[place] for place in more], pose_share)

    clusters, groups = sorted(_average_linkage(pairs, SAME_FACE_SCORE), key=len), []
    while clusters:
        group = clusters.pop()
        while clusters and max(margins := [margin(cluster, group) for cluster in clusters]) > -allowance:
            group += clusters.pop(int(np.argmax(margins)))
        groups.append(sorted(group))
    return groups


def without_strays(models: Models, samples: Sequence[FaceSample], group: Sequence[int]) -> list[int]:
    """`group`, less any frame that matches the frames outside it better. In noise a few join the wrong face."""
    outside = [sample for place, sample in enumerate(samples) if place not in group]
    if len(outside) < 2 or len(group) <= len(outside):
        return list(group)

    def belongs(place: int) -> bool:
        rest = [samples[other] for other in group if other != place]
        return _margin(models, [samples[place]], rest) >= _margin(models, [samples[place]], outside)

    return list(filter(belongs, group))


def _required(frames: int, pose_share: float = 1.0) -> float:
    return SAME_FACE_SCORE * pose_share + _FEW_FRAMES_PENALTY / frames


def _margin(
    models: Models, samples: Sequence[FaceSample], entry: Sequence[FaceSample], pose_share: float = 1.0
) -> float:
    code_index = CodeIndex.of([[sample.probe.codes for sample in entry]])
    scores = median(float(score(models.weighting, sample.probe, code_index)[0]) for sample in samples)
    shared = min(median(sample.shared_likeness for sample in side) for side in (samples, entry))
    return scores - shared - _required(len(samples), pose_share)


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
