"""This checkout on an emulated Raspberry Pi, with its kernels compiled there."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.board.machines import CACHE, PIP, ROOT, cached, locked

BASIC = "fp asimd evtstrm crc32 cpuid"


@dataclass(frozen=True)
class Function:
    offset: int
    kernel: str  # or "kernels' wrappers"
    code: list[tuple[int, str]]  # each instruction's address and text

    def loops(self):
        """The text of each stretch of code that a branch runs back over."""
        for end, text in self.code:
            if branch := re.match(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?([0-9a-f]+) <", text):
                yield "\n".join(line for address, line in self.code if int(branch[1], 16) <= address <= end)


@dataclass(frozen=True)
class Pi:
    name: str
    core: str
    part: str
    features: str

    @property
    def folder(self):
        return CACHE / self.core

    @cached_property
    def kernels(self):
        return self.compile()

    def compile(self, *flags):
        """The build's file, which is made only if it is not current."""
        return Path(self.python("-m", "depthid", "compile", *flags).partition(": ")[2].strip())

    def functions(self):
        """The compiled kernels' assembly, in order."""
        listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", self.kernels])
        functions = []
        for offset, symbol, body in re.findall(r"^(\w+) <(\S+)>:\n((?:.+\n)+)", listing.decode(), re.MULTILINE):
            name = re.match(r"_ZN7depthid.*?\d([a-z][a-z_]*)_[0-9a-f]{16}B", symbol)
            code = [(int(address, 16), text) for address, text in re.findall(r"(\w+):\t(.*)", body)]
            functions.append(Function(int(offset, 16), name[1] if name else "kernels' wrappers", code))
        return functions

    def prepare(self):
        """Compiling takes minutes under emulation, so the last build is kept for as long as it is current."""
        self.copy_checkout()
        self.compile()
        return self

    def copy_checkout(self):
        (self.folder / "proc").mkdir(parents=True, exist_ok=True)
        for entry in ("lib", "usr"):
            (self.folder / entry).unlink(missing_ok=True)
            (self.folder / entry).symlink_to(_system() / entry)
        # Without this file onnxruntime crashes, and numba compiles for a generic core.
        cpu = f"Features\t: {self.features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {self.part}\n"
        (self.folder / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{cpu}\n" for n in range(2)))
        for source in self.folder.glob("depthid/**/*.py"):
            source.unlink()
        ignore = shutil.ignore_patterns("built_*", "__pycache__")
        shutil.copytree(ROOT / "edge/depthid", self.folder / "depthid", ignore=ignore, dirs_exist_ok=True)

    def python(self, *arguments, qemu=()):
        system = _system()
        emulator = ["qemu-aarch64-static", "-cpu", self.core, "-L", self.folder, *qemu]
        # Python asks for aarch64-linux-gnu-gcc, which here is the host's cross compiler.
        environment = {"PYTHONPATH": f"{self.folder}:{_wheels()}", "CPATH": f"{system}/usr/include"}
        environment["PYTHONDONTWRITEBYTECODE"] = ""  # compiling the standard library at each start is slow here
        command = [*emulator, system / "usr/bin/python3.11", *arguments]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


PI_3 = Pi("Pi 3", "cortex-a53", "0xd03", BASIC)
PIS = (
    Pi("Pi 4", "cortex-a72", "0xd08", BASIC),
    Pi("Pi 5", "cortex-a76", "0xd0b", f"{BASIC} aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"),
)


def _system():
    include = "--include=python3,libstdc++6,libpython3-dev"
    return cached("arm", ["mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", include, "bookworm", "{}"])


def _wheels():
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", "_2_26", "_2_27", "_2_28", "_2_34")]
    needed = [each for each in locked("service", "build") if not each.startswith("systemd-python")]  # it has no wheel
    wheels = ["--only-binary=:all:", "--no-deps", "--python-version=3.11", *platforms, *needed]
    return cached("wheels", [*PIP, "install", "--target", "{}", *wheels])
