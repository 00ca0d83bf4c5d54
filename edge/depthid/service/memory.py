"""The process's memory: how much is resident, giving back what only the start needed, and keeping it off the disk."""

import ctypes
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_M_ARENA_MAX = -8
# In smaps: the span of a library's read-only part, and how much of it differs from the file, in memory or in swap.
_READ_ONLY_LIBRARY = re.compile(
    rb"^(\w+)-(\w+) r-.p .*\.so[.\d]*\n(?:.+\n)*?Anonymous: +(\d+) kB\n(?:.+\n)*?Swap: +(\d+) kB", re.MULTILINE
)


def resident_mb(process: int | str = "self") -> float | None:
    """None away from Linux."""
    if sys.platform != "linux":
        return None
    return round(int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6, 1)


def share_one_heap() -> None:
    """Call before any thread starts. glibc would give each a heap of its own, whose free space no other can use."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):  # glibc's alone
        libc.mallopt(_M_ARENA_MAX, 1)


def release_start_up_memory() -> None:
    """Call before `protect_memory`, since locked pages cannot be given back.

    Starting runs through some 20 MB of libraries, onnxruntime's above all, that no frame touches again. Only what
    was never written to is dropped, so whatever part is needed after all comes back from its file by itself.
    """
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    for start, end, written_kb, swapped_kb in _READ_ONLY_LIBRARY.findall(Path("/proc/self/smaps").read_bytes()):
        if not int(written_kb) + int(swapped_kb):  # the loader writes to some parts before it makes them read-only
            address, size = int(start, 16), int(end, 16) - int(start, 16)
            libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
    if hasattr(libc, "malloc_trim"):  # glibc's alone
        libc.malloc_trim(0)


def protect_memory() -> None:
    """Keeps this process's memory, and so every face, out of core dumps and swap. `swap_problem` says if that failed.

    Pi OS boots without the memory controller, so systemd's MemorySwapMax does nothing there. Pages are locked only as
    they are touched, which adds nothing to the resident size.
    """
    if sys.platform != "linux":
        return
    import resource

    # The limit on core files does not bind a crash handler that is fed through a pipe. This leaves it no memory.
    with suppress(FileNotFoundError):  # a kernel without core dumps
        Path("/proc/self/coredump_filter").write_text("0")
    # Under a finite limit, locking could succeed now and make an allocation fail later. At 0 it needs CAP_IPC_LOCK,
    # which lifts the limit.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (hard_limit if hard_limit == resource.RLIM_INFINITY else 0, hard_limit))
    ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT)


def swap_problem(root: Path = Path("/")) -> str | None:
    """For `health`, if this process's memory can be swapped. zram counts, since Pi OS writes it back to a file."""
    if sys.platform != "linux" or _fields(root / "proc/self/status", "VmLck:") != ["0", "kB"]:
        return None
    with suppress(OSError):  # there is no memory controller
        group = (root / "proc/self/cgroup").read_text().partition("0::/")[2].strip()
        if (root / "sys/fs/cgroup" / group / "memory.swap.max").read_text().strip() == "0":
            return None
    if not _fields(root / "proc/swaps", "/"):
        return None
    return (
        "Faces can reach the disk through swap, because the daemon may not lock its memory. "
        "Run it as the installed service, give it the capability CAP_IPC_LOCK, or turn swap off."
    )


def _fields(file: Path, start: str) -> list[str]:
    """The further words of the first line that starts so."""
    lines = file.read_text(errors="replace").splitlines() if file.exists() else []
    return next((line.split()[1:] for line in lines if line.startswith(start)), [])
