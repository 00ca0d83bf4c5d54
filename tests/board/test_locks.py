"""The lock files agree with pyproject.toml and with each other, and hold on every system that the installer serves."""

import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.board.machines import LOCKS, PIP, ROOT, locked

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def unmet(requirements, *locks):
    versions = dict(pin.split("==") for pin in locked(*locks))
    wanted = [each for each in map(Requirement, requirements) if each.name != PROJECT["name"]]
    return [each for each in wanted if each.name not in versions or versions[each.name] not in each.specifier]


def test_the_locks_are_current():
    """If not, run `make lock`."""
    base, extras = PROJECT["dependencies"], PROJECT["optional-dependencies"]
    assert unmet([*base, *(each for extra in extras.values() for each in extra)], "constraints") == []
    assert unmet([*base, *extras["systemd"], *extras["realsense"]], "service", "build", "realsense") == []
    assert set(locked("service", "build", "realsense")) <= set(locked("constraints"))


def test_no_lock_names_a_host():
    assert {lock.stem: "://" in lock.read_text() for lock in LOCKS.iterdir()} == dict.fromkeys(
        ["constraints", "service", "build", "realsense"], False
    )


@pytest.mark.board
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("machine", ["aarch64", "x86_64"])
def test_each_locked_library_has_a_wheel_with_its_hash(machine, python, tmp_path):
    platforms = [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in range(17, 37)]  # bookworm has 2.36
    options = ["--require-hashes", "--no-deps", "--no-build-isolation", f"--python-version={python}", *platforms]
    locks = ["-r", LOCKS / "service.txt", "-r", LOCKS / "build.txt"]
    subprocess.run([*PIP, "download", "--dest", tmp_path, *options, *locks], check=True)
    assert [file.name.rpartition("-")[0] for file in tmp_path.glob("*.tar.gz")] == ["systemd-python"]
