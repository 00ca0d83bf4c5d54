"""Runs a training step's share of simulation in parallel, with a progress bar, and keeps the results on disk."""

import inspect
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import joblib
import numpy as np
from numpy.random import Generator
from rich.progress import track

from depthid.vision import crop, face, grid, height_map, normal_equations, point_batch, register, resample
from depthid_tools.datasets.simulator.head_model import HeadModel, load_head_model
from depthid_tools.harness.code_digest import code_digest

P = ParamSpec("P")
T = TypeVar("T")

_STREAM = 0x7EA1  # keeps training's people apart from those of `simulate` and `evaluate`, whatever the seeds


@dataclass(frozen=True)
class TrainingRun:
    """The seed, size and cache that all steps of one training share."""

    head_model: Path
    cache: Path
    seed: int = 0
    scale: float = 1.0  # of every amount of data
    jobs: int = -1

    def rng(self, purpose: str, number: int = 0) -> Generator:
        return np.random.default_rng([_STREAM, self.seed, zlib.crc32(purpose.encode()), number])

    def batches(
        self,
        purpose: str,
        count: int,
        make: Callable[Concatenate[HeadModel, Generator, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> list[T]:
        """`count` batches from `make`, each with random numbers of its own."""
        modules = (make, crop, face, grid, register, point_batch, normal_equations, resample, height_map, TrainingRun)
        code = code_digest(*(Path(inspect.getfile(module)) for module in modules))
        key = joblib.hash((code, self.seed, self.head_model.resolve(), args, kwargs))
        numbers = range(max(2, round(count * self.scale)))
        tasks = (joblib.delayed(self._batch)(purpose, key, number, make, args, kwargs) for number in numbers)
        results = joblib.Parallel(self.jobs, return_as="generator", max_nbytes=None)(tasks)
        return list(track(results, purpose.capitalize(), len(numbers)))

    def _batch(self, purpose: str, key: str, number: int, make: Callable[..., T], args: Any, kwargs: Any) -> T:
        def run(key: str, purpose: str, number: int) -> T:
            return make(load_head_model(self.head_model), self.rng(purpose, number), *args, **kwargs)

        result: T = joblib.Memory(self.cache, verbose=0).cache(run)(key, purpose, number)
        return result


def stacked(batches: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Joins the batches' first arrays, their second arrays, and so on."""
    return [np.concatenate(arrays) for arrays in zip(*batches, strict=True)]
