"""Marks a function as a kernel. It runs from the ahead-of-time build if that is current, else through numba's JIT.

A kernel takes and fills arrays that its caller owns, and returns at most one number. None may be called while its
module is being imported, since the first call imports every module that has kernels.
"""

import hashlib
import mmap
import platform
import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels import dot, simd
from depthid.kernels.fingerprint import fingerprint

P = ParamSpec("P")
R = TypeVar("R")

FOLDER = Path(__file__).parent
# Reordering sums is what lets loops vectorise. NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU implementer", "CPU part")
_unregistered: list[Callable[..., Any]] = []


class Kernel(Generic[P, R]):
    """A function that runs as machine code, with its array arguments checked."""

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

    @property
    def version(self) -> str:
        """Changes whenever this kernel would compile to other code."""
        return _hash(_compiler_version(), self.signature, fingerprint(self.source))

    @cached_property
    def jit(self) -> Callable[P, R]:
        require_compiler()
        from numba import njit
        from numba.extending import register_jitable

        dot.teach_numba()
        simd.teach_numba()
        while _unregistered:
            register_jitable(**OPTIONS, forceinline=True, _nrt=False)(_unregistered.pop())
        # numba's cache watches the kernel's own file alone, but keeps one entry for each qualified name.
        self.source.__qualname__ = f"{self.name}_{self.version}"
        compiled: Callable[P, R] = njit(cache=True, nogil=True, **OPTIONS)(self.source)
        return compiled

    @cached_property
    def _compiled(self) -> Callable[P, R]:
        build = ahead_of_time_build()
        return getattr(build, self.name) if build else self.jit


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that kernels call.

    It cannot allocate. In return, arrays are passed to it without counting references, which costs more than most do.
    """
    _unregistered.append(function)
    return function


def all_kernels() -> list[Kernel[..., Any]]:
    """From every module of the package, in the order of their names."""
    found: dict[str, Kernel[..., Any]] = {}
    for file in FOLDER.parent.rglob("*.py"):
        if b"\n@Kernel" in file.read_bytes():
            path = file.parent if file.stem == "__init__" else file.with_suffix("")
            for member in vars(import_module(".".join(path.relative_to(FOLDER.parents[1]).parts))).values():
                if isinstance(member, Kernel) and found.setdefault(member.name, member) is not member:
                    raise TypeError(f"two kernels are named {member.name}, one of them in {file}")
    return [found[name] for name in sorted(found)]


def build_name(*, portable: bool = False) -> str:
    """Names all that a build depends on, so a stale one, or one for another processor, is never even found.

    A portable build uses only the instructions that every processor of this architecture has.
    """
    processor = ["portable", platform.machine()] if portable else _processor()
    return f"built_{_hash(processor, [kernel.version for kernel in all_kernels()])}"


def build_file(*, portable: bool = False) -> Path | None:
    name = build_name(portable=portable)
    return next((file for suffix in EXTENSION_SUFFIXES if (file := FOLDER / f"{name}{suffix}").exists()), None)


@cache
def ahead_of_time_build() -> ModuleType | None:
    """The one for this processor, or else the portable one, as when a board's card has moved to another model."""
    file = build_file() or build_file(portable=True)
    return import_module(f"{__package__}.{file.name.partition('.')[0]}") if file else None


def require_kernels() -> None:
    """Fails now if the first frame would find no build, and no way to compile."""
    if not ahead_of_time_build():
        require_compiler()


def require_compiler() -> None:
    if not find_spec("numba"):
        raise DepthidError(
            "the kernels are not compiled for this release and processor, and this installation keeps no compiler. "
            'Run the installer again: "sudo systemd/install.py".'
        )
    _require_executable_memory()


def _require_executable_memory() -> None:
    if sys.platform != "linux":
        return
    try:
        mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC).close()
    except PermissionError as error:
        raise DepthidError(
            "the kernels are not compiled for this release and processor, and the sandbox forbids compiling them. "
            'Run the installer again: "sudo systemd/install.py".'
        ) from error


@cache
def _compiler_version() -> str:
    """Of what turns any kernel into machine code."""
    texts = [(FOLDER / name).read_text(encoding="utf-8") for name in ("build.py", "dot.py", "kernel.py", "simd.py")]
    return _hash(sys.implementation.cache_tag, np.__version__, texts)


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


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
