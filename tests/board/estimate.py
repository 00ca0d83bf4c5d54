"""Estimates frame times on each Pi: `python -m tests.board.estimate GALLERY CLIP EMPTY_FRAME [--cores CORE...]`.

Counts every aarch64 instruction that the pipeline executes under qemu, Python's and onnxruntime's included, and
divides by the clock and by an assumed range of instructions per cycle. The counts are exact; the times are not.
"""

import argparse
import bisect
import mmap
import re
import struct
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from tests.board.arm import PI_3, PIS

PAGE = 4096  # qemu ends a block here, or at a branch
# The instructions per cycle assumed for code that mixes an interpreter with gathers and vector loops.
# The A53 runs them in order, two at a time at best.
PER_CYCLE = {"cortex-a53": (0.35, 0.7), "cortex-a72": (0.7, 1.4), "cortex-a76": (1.3, 2.6)}
HERTZ = {
    "cortex-a53": {"Zero 2 W": 1.0e9, "Pi 3 B+": 1.4e9},
    "cortex-a72": {"Pi 4": 1.8e9},
    "cortex-a76": {"Pi 5": 2.4e9},
}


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


def estimates(core, instructions):
    slow, fast = PER_CYCLE[core]
    return ", ".join(
        f"{board} {1e3 * instructions / fast / hertz:.3g} to {1e3 * instructions / slow / hertz:.3g} ms"
        for board, hertz in HERTZ[core].items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs=3, metavar="PATH", help="the gallery, the clip and the empty frame")
    parser.add_argument("--cores", nargs="+", choices=HERTZ, default=HERTZ)
    args = parser.parse_args()
    for pi in (pi for pi in (PI_3, *PIS) if pi.core in args.cores):
        with tempfile.TemporaryDirectory() as scratch:
            tracing = ["-d", "exec,nochain", "-D", "/dev/zero"]
            pi.prepare().python(Path(__file__).with_name("traced.py"), scratch, *args.inputs, qemu=tracing)
            memory = Memory(Path(scratch, "maps").read_text())
            for log in sorted(Path(scratch).glob("*.log")):
                frames, scene = log.stem.split(" ", 1)
                total, neon = count(log, memory, pi)
                each = total.total() / int(frames)
                print(f"{pi.core}, {scene}: {each / 1e6:.2f} M instructions; estimated {estimates(pi.core, each)}")
                for owner, number in total.most_common():
                    if (share := number / total.total()) >= 0.02:
                        print(f"    {owner:20} {share:4.0%} of them, {neon[owner] / number:4.0%} NEON", flush=True)


if __name__ == "__main__":
    main()
