"""Stage 7: the exact nearest view of every person, region by region."""

from collections.abc import Sequence

import numpy as np

from depthid.kernels.arrays import F32x2, I8x2, I8x3, I32x1, I32x2
from depthid.kernels.dot import LANES, dot
from depthid.kernels.kernel import Kernel

UNSEEN = -128  # as a code's first byte: this region was not measured
NO_VOTE = 1 << 29  # distances from half of this up say that no view saw the region


class CodeIndex:
    """Everyone's codes, searched for each person's nearest view. Person `i` owns `codes[starts[i]:starts[i + 1]]`."""

    def __init__(self, codes: I8x3, starts: I32x1) -> None:
        if codes.shape[2] != LANES:
            raise ValueError(f"codes have {LANES} bytes, not {codes.shape[2]}")
        self.codes, self.starts = codes, starts
        self.norms = np.empty(codes.shape[:2], np.int32)
        code_norms(codes, self.norms)

    @classmethod
    def of(cls, people: Sequence[Sequence[I8x2]]) -> "CodeIndex":
        """From each person's views' codes."""
        starts = np.cumsum([0, *map(len, people)], dtype=np.int32)
        return cls(np.array([codes for views in people for codes in views]), starts)

    def nearest(self, query: I8x2) -> F32x2:
        """Squared distances, people x regions."""
        distances = np.empty((len(self.starts) - 1, len(query)), np.float32)
        nearest_views(self.codes, self.norms, self.starts, query, distances)
        return distances


@Kernel
def code_norms(codes: I8x3, norms: I32x2) -> None:
    for view in range(len(codes)):
        for region in range(codes.shape[1]):
            code = codes[view, region]
            norms[view, region] = NO_VOTE if code[0] == UNSEEN else dot(code, code)


@Kernel
def nearest_views(codes: I8x3, norms: I32x2, starts: I32x1, query: I8x2, distances: F32x2) -> None:
    """|code|^2 - 2 code.query + |query|^2, plus 1 so that a ratio of distances is always defined."""
    regions = len(query)
    own, least, dots = np.empty(regions, np.int32), np.empty(regions, np.int32), np.empty(regions, np.int32)
    for region in range(regions):
        own[region] = dot(query[region], query[region]) + 1
    for person in range(len(distances)):
        least[:] = NO_VOTE
        for view in range(starts[person], starts[person + 1]):
            for region in range(regions):
                dots[region] = dot(codes[view, region], query[region])
            for region in range(regions):
                least[region] = min(least[region], np.int32(norms[view, region] - 2 * dots[region]))
        for region in range(regions):
            distances[person, region] = least[region] + own[region]
