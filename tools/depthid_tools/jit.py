"""numba's JIT for the tools' own loops, which never run on the board."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Sums may be reordered, so that they vectorise."""
    return cast(Function, njit(cache=True, error_model="numpy", fastmath={"reassoc", "nsz"})(function))


def compiled_exactly(function: Function) -> Function:
    """Rounds as written, also when a `compiled` function calls it."""
    return cast(Function, njit(cache=True, error_model="numpy", fastmath=False)(function))
