"""Runs the installer's commands, and turns their failures into messages."""

from __future__ import annotations

import subprocess
from pathlib import Path


class InstallError(Exception):
    """The installation cannot go on; the message says why."""


def install_packages(names: list[str]) -> None:
    states = output("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n").splitlines()
    states = [state.replace("t64 ", " ") for state in states]  # trixie's name for some libraries; apt knows both
    if missing := [name for name in names if f"{name} installed" not in states]:
        step(f"Installing {', '.join(missing)}", "apt-get", "-q", "update")
        run("apt-get", "-q", "-y", "-oDPkg::Lock::Timeout=300", "install", "--no-install-recommends", *missing)


def step(title: str, *command: str | Path) -> None:
    print(f"\n== {title}", flush=True)
    run(*command)


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False, stdin=subprocess.DEVNULL, cwd="/").returncode:
        raise InstallError(f'"{" ".join(map(str, command))[:200]}" failed; the cause is above.')


def output(*command: str | Path) -> str:
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode:
        raise InstallError(f'"{command[0]} {command[1]}" failed: {done.stderr.strip()}')
    return done.stdout


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, check=False, capture_output=True).returncode == 0
