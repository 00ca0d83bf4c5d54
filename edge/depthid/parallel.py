"""Shares independent jobs out among the cores. It takes processes, since kernels hold the interpreter's lock."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from depthid.errors import DepthidError

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 8
_work: Callable[[Any], Any]  # in a worker


def map_on_cores(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """As `map`. For a process with no other threads, since on Linux the workers are forked, to share its memory."""
    workers = min(len(jobs), os.cpu_count() or 1, _MOST_WORKERS)
    if workers < 2:
        yield from map(work, jobs)
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (work,)) as pool:
        try:
            yield from pool.map(_run, jobs)
        except BrokenProcessPool as error:
            raise DepthidError("A worker process was killed, perhaps for lack of memory. Try again.") from error


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and without a traceback
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _run(job: object) -> Any:
    return _work(job)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
