"""Builds the RealSense driver from source, for a system that no wheel fits."""

from __future__ import annotations

import os
import platform
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from install_commands import InstallError, install_packages, run, step

LIBREALSENSE = "https://github.com/realsenseai/librealsense"
LIBREALSENSE_PACKAGES = ["cmake", "git", "libudev-dev", "libusb-1.0-0-dev", "make"]
LIBREALSENSE_WITHOUT = ["BUILD_SHARED_LIBS", "BUILD_EXAMPLES", "BUILD_GRAPHICAL_EXAMPLES", "BUILD_TOOLS"]
LIBREALSENSE_WITHOUT += ["BUILD_GLSL_EXTENSIONS", "BUILD_WITH_DDS", "CHECK_FOR_UPDATES", "ENABLE_STATS"]
LIBREALSENSE_WITHOUT += ["BUILD_RS2_ALL", "IMPORT_DEPTH_CAM_FW", "BUILD_ROSBAG2"]  # the last is .db3: SQLite and more
LIBREALSENSE_WITHOUT += ["CMAKE_INTERPROCEDURAL_OPTIMIZATION"]  # or pybind11 optimises all again as it links
LIBREALSENSE_FLAGS = "-O1 -DNDEBUG"  # it only hands frames over, so -O3 would buy nothing
LIBRARY_COMPILER_MB, BINDING_COMPILER_MB = 900, 1600  # memory allowed for each compiler
# The one Python for which pyrealsense2 has an ARM wheel that depthid can use, and the glibc that this wheel needs.
WHEEL_PYTHON, WHEEL_GLIBC = "python3.12", (2, 38)


def wheel_would_fit() -> bool:
    glibc = tuple(map(int, re.findall(r"\d+", platform.libc_ver()[1])))
    return platform.machine() == "aarch64" and glibc >= WHEEL_GLIBC


def build_librealsense(version: str, python: Path, built: Path) -> None:
    install_packages(LIBREALSENSE_PACKAGES)
    built.parent.mkdir(exist_ok=True)
    if wheel_would_fit():
        print(f"With {WHEEL_PYTHON} installed, no build is needed. To add it, stop now and see docs/install.md.")
    with tempfile.TemporaryDirectory(dir=built.parent) as scratch:  # /tmp may be in memory
        source, objects, modules = (Path(scratch, name) for name in ("source", "objects", "modules"))
        title = f"No wheel fits this system: building librealsense {version}, which is slow on a Pi"
        step(title, "git", "clone", "-q", "--depth=1", f"--branch=v{version}", LIBREALSENSE, source)
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_POSITION_INDEPENDENT_CODE=ON", "-DBUILD_PYTHON_BINDINGS=ON"]
        options += [f"-D{name}_EXECUTABLE={python}" for name in ("PYTHON", "Python")]  # it looks for Python twice
        options += [f"-DCMAKE_{language}_FLAGS_RELEASE={LIBREALSENSE_FLAGS}" for language in ("C", "CXX")]
        options += [f"-D{name}=OFF" for name in LIBREALSENSE_WITHOUT]
        run("cmake", "-S", source, "-B", objects, *options)
        make: list[str | Path] = ["nice", "cmake", "--build", objects, "--target"]
        with suppress(InstallError):  # if memory ran out, the next step finishes the library with fewer compilers
            run(*make, "realsense2", "--parallel", compilers(LIBRARY_COMPILER_MB))
        run(*make, "pyrealsense2", "--parallel", compilers(BINDING_COMPILER_MB))
        modules.mkdir()
        for module in objects.rglob("pyrealsense2*.so"):
            shutil.copy(module, modules)
        if not any(modules.iterdir()):
            raise InstallError("librealsense was built, but without its Python module.")
        modules.rename(built)


def compilers(each_mb: int) -> str:
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 10**6
    return str(max(1, min(os.cpu_count() or 1, memory_mb // each_mb)))
