"""Time is the processor's, so that other programs disturb it little. All that is timed runs on one thread."""

import gc
import statistics
import time
import timeit
import tracemalloc
from collections.abc import Callable


def median_ms(work: Callable[[], object], repeats: int) -> float:
    """After one run that is not counted."""
    work()
    return 1000 * statistics.median(timeit.repeat(work, gc.enable, time.process_time, repeats, number=1))


def allocated_mb(work: Callable[[], object]) -> tuple[float, float]:
    """What Python and numpy still hold for `work`'s result, and the most that they held on the way."""
    tracemalloc.start()
    try:
        result = work()
        kept, peak = tracemalloc.get_traced_memory()
        del result
    finally:
        tracemalloc.stop()
    return kept / 1e6, peak / 1e6
