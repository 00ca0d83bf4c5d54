"""Estimates frame times on a Pi 4 and a Pi 5: `python -m tests.board.estimate GALLERY CLIP EMPTY_FRAME`.

Counts every aarch64 instruction that the pipeline executes under qemu, Python's and onnxruntime's included, and
divides by the clock and by an assumed range of instructions per cycle. The counts are exact; the times are not.
"""

import bisect
import mmap
import re
import struct
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from tests.board.arm import PIS

PAGE = 4096  # qemu ends a block here, or at a branch
# Hertz, and the instructions per cycle assumed for code that mixes an interpreter with gathers and vector loops.
SPEEDS = {"cortex-a72": (1.8e9, 0.7, 1.4), "cortex-a76": (2.4e9, 1.3, 2.6)}


class Memory:
    """The emulated process's code, read back from the files that it had mapped."""

    def __init__(self, maps):
        pattern = r"^(\w+)-\w+ ..x. (\w+) \S+ \d+ *(.*)$"
        self.regions = [(int(a, 16), int(b, 16), name) for a, b, name in re.findall(pattern, maps, re.MULTILINE)]

    def block(self, address):
        """The file that holds the block, its offset there, and its instructions."""
        start, offset, name = self.regions[bisect.bisect(self.regions, address, key=lambda region: region[0]) - 1]
        place, words = address - start + offset, []
        if not Path(name).is_file():
            return name, place, words
        for (word,) in struct.iter_unpack("<I", _content(name)[place : place + PAGE - address % PAGE]):
            words.append(word)
            if (word >> 26) & 7 == 5 and word >> 24 != 0xD5:  # the group of branches, less its hints
                break
        return name, place, words


@cache
def _content(name):
    with Path(name).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def is_neon(word):
    """Arithmetic on vector registers; scalar floating point has bit 28 set."""
    return (word >> 25) & 0b100_1111 == 0b000_0111


def count(log, memory, pi):
    """All instructions and those that are NEON, by kernel or library."""
    with log.open("rb") as lines:
        runs = Counter(lines)
    functions = pi.functions()
    total, neon = Counter(), Counter()
    for line, times in runs.items():
        file, offset, words = memory.block(int(line.split(b"/")[1], 16))
        owner = next((library for library in ("onnxruntime", "numpy") if library in file), "Python and libc")
        if file == str(pi.kernels):
            owner = functions[bisect.bisect(functions, offset, key=lambda function: function.offset) - 1].kernel
        total[owner] += times * len(words)
        neon[owner] += times * sum(map(is_neon, words))
    return total, neon


def main():
    for pi in PIS:
        hertz, slow, fast = SPEEDS[pi.core]
        with tempfile.TemporaryDirectory() as scratch:
            tracing = ["-d", "exec,nochain", "-D", "/dev/zero"]
            pi.prepare().python(Path(__file__).with_name("traced.py"), scratch, *sys.argv[1:], qemu=tracing)
            memory = Memory(Path(scratch, "maps").read_text())
            for log in sorted(Path(scratch).glob("*.log")):
                frames, scene = log.stem.split(" ", 1)
                total, neon = count(log, memory, pi)
                each = total.total() / int(frames)
                estimate = f"{1e3 * each / fast / hertz:.2g} to {1e3 * each / slow / hertz:.2g} ms"
                print(f"{pi.name}, {scene}: {each / 1e6:.2f} M instructions a frame; estimated {estimate}")
                for owner, number in total.most_common():
                    if (share := number / total.total()) >= 0.02:
                        print(f"    {owner:20} {share:4.0%} of them, {neon[owner] / number:4.0%} NEON", flush=True)


if __name__ == "__main__":
    main()
