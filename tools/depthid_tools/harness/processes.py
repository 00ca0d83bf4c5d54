"""Starts mosquitto, the daemon and other depthid commands as child processes."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from depthid.errors import DepthidError

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
DEPTHID = ("-m", "depthid")
START_TIMEOUT_S = 120.0  # the JIT takes most of this on a small board


class Mosquitto:
    """A mosquitto broker on a free loopback port. `config` is more lines of its mosquitto.conf."""

    def __init__(self, folder: Path | str, config: str = "allow_anonymous true") -> None:
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="mosquitto", dir=folder)), free_port()
        self.url, self.config = f"mqtt://{LOOPBACK}:{self.port}", config

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if not (program := find_mosquitto()):
            raise DepthidError('This needs the mosquitto broker. Install it with "sudo apt install mosquitto".')
        config, log = self.folder / "mosquitto.conf", self.folder / "log"
        listener = f"listener {self.port} {LOOPBACK}\nset_tcp_nodelay true"
        config.write_text(f"user {getpass.getuser()}\n{listener}\n{self.config}\n")
        with log.open("w") as output:
            self.process = subprocess.Popen([program, "-c", config], stderr=output)
        _wait_for(self.process, log, lambda: " running" in log.read_text(), "The broker did not start")

    def stop(self) -> None:
        """Kills it, as a power cut would: retained messages are lost."""
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


class DaemonProcess:
    """A running `depthid run ARGUMENTS`, which keeps its state and its log in a new sub-folder of `folder`."""

    def __init__(
        self,
        folder: Path,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        program: Sequence[str] = DEPTHID,
        python: str = sys.executable,
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="daemon", dir=folder))
        command = [python, *program, "run", *map(str, arguments)]
        environment = {**os.environ, "XDG_STATE_HOME": str(self.folder), **(env or {})}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def wait_for(self, condition: Callable[[], T | None], goal: str) -> T:
        return _wait_for(self.process, self.folder / "log", condition, f"The daemon did not {goal}")

    def peak_mb(self) -> float:
        return proc_value(self.process.pid, "status", "VmHWM") * 1024 / 1e6

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def command_seconds(*words: str | Path, python: str = sys.executable, **environment: str) -> float:
    """Runs `depthid WORDS`, and returns how long it took."""
    began = time.perf_counter()
    ended = subprocess.run([python, *DEPTHID, *words], env=os.environ | environment, capture_output=True)
    if ended.returncode:
        raise DepthidError(f'The benchmark ran "depthid {words[0]}", which failed: {ended.stderr.decode().strip()}')
    return time.perf_counter() - began


def proc_value(pid: int | str, file: str, name: str) -> int:
    words = Path(f"/proc/{pid}/{file}").read_text().split()
    return int(words[words.index(f"{name}:") + 1])


def find_mosquitto() -> str | None:
    return shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def _wait_for(process: subprocess.Popen[bytes], log: Path, condition: Callable[[], T | None], failure: str) -> T:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not (value := condition()):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            last = log.read_text().strip().rpartition("\n")[2]
            raise DepthidError(f"{failure}. The last line of its log was: {last}")
        time.sleep(0.02)
    return value
