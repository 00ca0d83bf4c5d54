"""Compiles every kernel into one extension module that runs without numba."""

import inspect
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from depthid.errors import DepthidError
from depthid.kernels.kernel import FOLDER, Kernel, all_kernels, build_name


def build(folder: Path = FOLDER) -> Path:
    """Builds for this processor, and removes older builds from the folder."""
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(dir=folder) as scratch:
        warnings.simplefilter("ignore")  # pycc announces a deprecation that has no successor yet
        from numba.pycc import CC

        try:
            compiler = CC(build_name())
        except RuntimeError as error:
            raise DepthidError("compiling needs a C compiler and Python's headers: gcc and python3-dev.") from error
        compiler.target_cpu = "host"
        compiler.output_dir = scratch
        for kernel in all_kernels():
            compiler.export(kernel.name, kernel.signature)(_wrapper(kernel))
        compiler.compile()
        for old in folder.glob("built_*"):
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
