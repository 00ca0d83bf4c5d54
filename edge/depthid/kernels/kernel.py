"""Marks a function as a kernel. It runs from the ahead-of-time build if that is current, else through numba's JIT.

A kernel takes and fills arrays that its caller owns, and returns at most one number.
"""

import hashlib
import platform
import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from depthid.kernels.dot import teach_numba

P = ParamSpec("P")
R = TypeVar("R")

FOLDER = Path(__file__).parent
# Reordering sums is what lets loops vectorise. NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU implementer", "CPU part")
_unregistered: list[Callable[..., Any]] = []


class Kernel(Generic[P, R]):
    def __init__(self, source: Callable[P, R]) -> None:
        self.source = source
        self.name = source.__name__
        self.__doc__ = source.__doc__
        self._hints = [hint for name, hint in source.__annotations__.items() if name != "return"]
        self._arrays = [
            (position, np.dtype(hint.__metadata__[0]), hint.__metadata__[1])
            for position, hint in enumerate(self._hints)
            if hasattr(hint, "__metadata__")
        ]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        # The ahead-of-time build checks nothing: it would read a wrong array as if it were right.
        for position, dtype, dimensions in self._arrays:
            array: Any = args[position]
            if array.dtype != dtype or array.ndim != dimensions or not array.flags.c_contiguous:
                raise TypeError(f"{self.name}: argument {position} must be a contiguous {dimensions}-D {dtype} array")
        return self._compiled(*args, **kwargs)

    @property
    def signature(self) -> str:
        """In numba's notation."""
        arguments = "".join(f"{_numba_type(hint)}, " for hint in self._hints)
        return f"{_numba_type(self.source.__annotations__['return'])}({arguments})"

    @cached_property
    def jit(self) -> Callable[P, R]:
        from numba import njit
        from numba.extending import register_jitable

        teach_numba()
        while _unregistered:
            register_jitable(**OPTIONS, forceinline=True, _nrt=False)(_unregistered.pop())
        compiled: Callable[P, R] = njit(cache=True, nogil=True, **OPTIONS)(self.source)
        return compiled

    @cached_property
    def _compiled(self) -> Callable[P, R]:
        build = ahead_of_time_build()
        return getattr(build, self.name) if build else self.jit


def part(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that kernels call. Keep it in their file: the JIT's cache watches that file alone.

    It cannot allocate. In return, arrays are passed to it without counting references, which costs more than most do.
    """
    _unregistered.append(function)
    return function


@cache
def kernel_sources() -> dict[str, bytes]:
    """Each module that defines a kernel, and the grid's, whose constants they compile in."""
    package = FOLDER.parent
    files = sorted(file for stage in ("vision", "identity") for file in (package / stage).glob("*.py"))
    texts = {f"depthid.{file.parent.name}.{file.stem}": file.read_bytes() for file in files}
    return {name: text for name, text in texts.items() if b"@Kernel" in text or name == "depthid.vision.grid"}


def build_name() -> str:
    """Names all that a build depends on, so a stale one, or one for another processor, is never even found."""
    digest = hashlib.sha256(repr((_processor(), sys.implementation.cache_tag, np.__version__)).encode())
    for text in (*(file.read_bytes() for file in sorted(FOLDER.glob("*.py"))), *kernel_sources().values()):
        digest.update(text)
    return f"built_{digest.hexdigest()[:16]}"


@cache
def ahead_of_time_build() -> ModuleType | None:
    name = build_name()
    if any((FOLDER / f"{name}{suffix}").exists() for suffix in EXTENSION_SUFFIXES):
        return import_module(f"{__package__}.{name}")
    return None


def _processor() -> list[str]:
    if sys.platform != "linux":
        return [platform.machine(), platform.processor()]
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return [platform.machine(), *sorted({line for line in lines if line.split(":")[0].strip() in _CPU_FIELDS})]


def _numba_type(hint: Any) -> str:
    if hasattr(hint, "__metadata__"):
        dtype, dimensions = hint.__metadata__
        return f"{dtype}[{':, ' * (dimensions - 1)}::1]"
    return {int: "int64", float: "float64", None: "void"}[hint]
