"""Shares work out among processes, as `joblib.parallel_config` says."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

Result = TypeVar("Result")


def run_parallel(title: str, work: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> list[Result]:
    """`work(*task)` for each task, with a progress bar."""
    # Arrays are sent whole: joblib would map large ones read-only, which kernels do not take.
    results = Parallel(return_as="generator", max_nbytes=None)(delayed(work)(*task) for task in tasks)
    return list(track(results, f"{title:<28}", len(tasks), console=Console(stderr=True)))
