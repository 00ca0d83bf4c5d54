"""The process's resident memory: how much there is, and giving back what only the start needed."""

import ctypes
import mmap
import sys
from pathlib import Path


def resident_mb(process: int | str = "self") -> float | None:
    """None away from Linux."""
    if sys.platform != "linux":
        return None
    return round(int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6, 1)


def release_start_up_memory() -> None:
    """Call once the models are loaded.

    Building its sessions runs through some 10 MB of onnxruntime's code that inference never touches again. Code is
    never written to, so whatever part is needed after all comes back from its file by itself.
    """
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, *_, file = line.split(maxsplit=5)
        if permissions == b"r-xp" and b"onnxruntime" in file:
            start, end = (int(address, 16) for address in span.split(b"-"))
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
    if hasattr(libc, "malloc_trim"):  # glibc's alone
        libc.malloc_trim(0)
