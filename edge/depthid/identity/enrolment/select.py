"""A bounded set of views that stays varied: when it is too large, the poorer of its two most alike goes."""

import math
from typing import Generic, TypeVar

import numpy as np

from depthid.identity.encode import TYPICAL_DISTANCE
from depthid.identity.index import NO_VOTE, UNSEEN, CodeIndex
from depthid.identity.people import CODE_LENGTH, REGIONS
from depthid.kernels.arrays import I8x2

T = TypeVar("T")

_TURN = 25.0  # degrees that count as much as a typical difference of codes


class ViewSelector(Generic[T]):
    """Keeps at most `size` items, chosen to differ in their codes and poses."""

    def __init__(self, size: int) -> None:
        self.items: list[T] = []
        self.counts: list[int] = []  # of the additions that each item stands for
        self._size = size
        self._codes = np.zeros((size + 1, REGIONS, CODE_LENGTH), np.int8)
        self._angles, self._qualities = np.zeros((size + 1, 2)), np.zeros(size + 1)
        self._gaps = np.full((size + 1, size + 1), np.inf)

    def add(self, item: T, codes: I8x2, angles: tuple[float, float, float], pixel_m: float) -> None:
        new, seen = len(self.items), codes[:, 0] != UNSEEN
        distances = CodeIndex(self._codes[:new], np.arange(new + 1, dtype=np.int32)).nearest(codes)
        shared = (distances < NO_VOTE // 2) & seen
        gaps = (distances * shared).sum(1) / np.maximum(shared.sum(1), 1) / TYPICAL_DISTANCE
        gaps = gaps + np.sum((self._angles[:new] - angles[:2]) ** 2, 1) / _TURN**2
        self._gaps[new, :new] = self._gaps[:new, new] = gaps
        self._codes[new], self._angles[new], self._qualities[new] = (
            codes,
            angles[:2],
            seen.mean() - math.log(pixel_m) / 2,
        )
        self.items.append(item)
        self.counts.append(1)
        self.thinned(self._size)

    def thinned(self, count: int) -> list[T]:
        while (last := len(self.items) - 1) >= count:
            pair = divmod(int(self._gaps[: last + 1, : last + 1].argmin()), last + 1)
            poorer, better = sorted(pair, key=lambda index: self._qualities[index])
            self.counts[better] += self.counts[poorer]
            # The last takes the freed place.
            for table in (
                self.items,
                self.counts,
                self._codes,
                self._angles,
                self._qualities,
                self._gaps,
                self._gaps.T,
            ):
                table[poorer] = table[last]  # type: ignore[assignment]
            del self.items[last], self.counts[last]
        return self.items
