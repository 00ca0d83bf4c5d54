"""Where a study's work is done, and where its results are kept for the next run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from joblib import Memory, parallel_config

from depthid import __version__
from depthid.errors import DepthidError
from depthid_tools.harness.parallel import run_parallel

Result = TypeVar("Result")


class Cache:
    """Keeps results on disk by the content of their arguments, so changed frames or settings never meet stale ones."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it describes people's faces
        self._memory = Memory(folder.resolve() / __version__, verbose=0)

    def spread(self, title: str, work: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> list[Result]:
        return run_parallel(title, self._memory.cache(work), tasks)


@contextmanager
def workers(count: int, scheduler: str | None) -> Iterator[None]:
    """`count` processes here, or the Dask cluster whose scheduler is at that address."""
    with ExitStack() as stack:
        if scheduler:
            try:
                stack.enter_context(import_module("distributed").Client(scheduler))
            except ModuleNotFoundError:
                raise DepthidError('--dask needs Dask. Install it with "pip install dask[distributed]".') from None
            except (OSError, ValueError) as error:
                raise DepthidError(f"No Dask scheduler answers at {scheduler}: {error}. Check its address.") from None
        with parallel_config("dask" if scheduler else "loky", n_jobs=count):
            yield
