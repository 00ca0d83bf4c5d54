"""Compiles every kernel into one extension module that runs without numba."""

import inspect
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from depthid.errors import DepthidError
from depthid.kernels.kernel import FOLDER, Kernel, all_kernels, build_name, require_compiler


def build(folder: Path = FOLDER, *, portable: bool = False) -> Path:
    """Builds for this processor or for any of its architecture, and removes outdated builds from the folder.

    numba chooses its processor once, so a portable build needs a process in which no kernel has been compiled.
    """
    require_compiler()
    if portable:
        os.environ["NUMBA_CPU_NAME"] = "generic"
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(dir=folder) as scratch:
        warnings.simplefilter("ignore")  # pycc announces a deprecation that has no successor yet
        from numba.pycc import CC

        try:
            compiler = CC(build_name(portable=portable))
        except RuntimeError as error:
            raise DepthidError("compiling needs a C compiler and Python's headers: gcc and python3-dev.") from error
        compiler.target_cpu = "" if portable else "host"
        compiler.output_dir = scratch
        for kernel in all_kernels():
            compiler.export(kernel.name, kernel.signature)(_wrapper(kernel))
        compiler.compile()
        for old in folder.glob("built_*"):
            if old.name.partition(".")[0] != build_name(portable=not portable):
                old.unlink()
        built = Path(scratch, compiler.output_file)
        built.chmod(0o755)  # whatever root's umask, the service's user must be able to load it
        return built.rename(folder / built.name)


def _wrapper(kernel: Kernel[..., Any]) -> Callable[..., Any]:
    """An export compiles without fastmath, so it only calls the JIT function. It cannot take *args."""
    names = ", ".join(inspect.signature(kernel.source).parameters)
    scope: dict[str, Any] = {"kernel": kernel.jit, "__name__": __name__}
    exec(f"def {kernel.name}({names}): return kernel({names})", scope)
    wrapper: Callable[..., Any] = scope[kernel.name]
    return wrapper
