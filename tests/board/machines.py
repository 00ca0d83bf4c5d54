"""Debian under real systemd. What is downloaded for it is kept in $BOARD_CACHE, by default .cache/board."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.broker import until

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("BOARD_CACHE") or ROOT / ".cache/board").resolve()
PYTHONS = {"bookworm": "3.11", "trixie": "3.13"}
LOCKS = ROOT / "systemd/requirements"
PIP = [sys.executable, "-m", "pip", "--quiet"]


def script(name):
    """One of the programs in systemd/, as a module."""
    spec = importlib.util.spec_from_file_location(name, ROOT / "systemd" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    with patch.object(sys, "path", [str(ROOT / "systemd"), *sys.path]):  # as when it is run
        spec.loader.exec_module(module)
    return module


def cached(name, *commands):
    """The folder that the commands make. In them, {} stands for it."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(commands).encode()).hexdigest()[:8]}"
    if not folder.exists():
        for old in CACHE.glob(f"{name}-*"):
            shutil.rmtree(old)
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True)
        for command in commands:
            subprocess.run([word.replace("{}", str(partial)) for word in command], check=True)
        partial.rename(folder)
    return folder


def debian(suite):
    """A minimal system with a broker. apt's one source is a folder, holding a package left for the installer."""
    installer = script("install")
    left_out = "libsystemd-dev"
    packages = {"systemd-sysv", "dbus", "mosquitto", "mosquitto-clients", "apt-utils", "libfreenect-bin"}
    packages = packages.union(installer.PACKAGES, script("install_librealsense").LIBREALSENSE_PACKAGES) - {left_out}
    source = (
        f"mkdir /srv/debs && cd /srv/debs && apt-get download {left_out} && apt-ftparchive packages . > Packages"
        " && echo 'deb [trusted=yes] file:/srv/debs ./' > /etc/apt/sources.list && touch /etc/machine-id"
    )
    hook = f'--customize-hook=chroot "$1" sh -c {shlex.quote(source)}'
    include = f"--include={','.join(sorted(packages))}"
    return cached(suite, ["mmdebstrap", "--quiet", "--variant=apt", include, hook, suite, "{}"])


def locked(*names):
    """The exact requirements in these lock files."""
    versions_in = script("install").versions_in
    return sorted({"==".join(pin) for name in names for pin in versions_in(LOCKS / f"{name}.txt").items()})


def packages(suite):
    """Everything that pip needs for an installation, so that the container can do without a network."""
    download = [*PIP, "download", "--dest", "{}", "--no-deps", f"--python-version={PYTHONS[suite]}"]
    return cached(f"packages-{suite}", [*download, *locked("service", "build", "realsense")])


class Container:
    def __init__(self, leader, root):
        self.leader, self.root = leader, root

    def run(self, command, *, check=True, timeout=1800, **options):
        environment = {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": "/root",
            "PIP_NO_INDEX": "1",
            "PIP_COMPILE": "0",  # most of each installation's time would go on modules that never run
            "PIP_FIND_LINKS": "/srv/packages",
        }
        enter = [shutil.which("nsenter"), "--all", "--target", str(self.leader), "sh", "-c", command]
        done = subprocess.run(
            enter, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=timeout,
            **{"stdin": subprocess.DEVNULL, **options},
        )  # fmt: skip
        assert done.returncode == 0 or not check, f"{command}\n{done.stdout}"
        return done

    def output(self, command):
        return self.run(command, check=False).stdout.strip()

    def copy_checkout(self):
        ignore = shutil.ignore_patterns(".*", "__pycache__", "built_*", "tests")
        shutil.copytree(ROOT, self.root / "root/checkout", symlinks=True, ignore=ignore)


@contextmanager
def booted(suite, folder, **shared):
    """A throwaway copy of Debian with systemd as its first process, no network, and folders shared under /srv."""
    binds = [f"--bind-ro={path}:/srv/{name}" for name, path in {"packages": packages(suite), **shared}.items()]
    root, changes, work = (folder / name for name in ("root", "changes", "work"))
    for each in (root, changes, work):
        each.mkdir()
    layers = f"lowerdir={debian(suite)},upperdir={changes},workdir={work}"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", root], check=True)
    options = ["--quiet", "--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe"]
    options.append("--capability=CAP_IPC_LOCK")  # a real machine has it
    with (folder / "console.log").open("w") as log:
        command = ["systemd-nspawn", *options, *binds, f"--directory={root}", "--boot"]
        nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        container = Container(until(lambda: _init_under(nspawn.pid), timeout=60), root)
        until(lambda: container.output("systemctl is-system-running") in ("running", "degraded"), timeout=120)
        yield container
    finally:
        nspawn.send_signal(signal.SIGTERM)  # an orderly shutdown
        nspawn.wait(120)
        subprocess.run(["umount", root], check=True)
        shutil.rmtree(changes)


def _init_under(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next((child for child in children if Path(f"/proc/{child}/comm").read_text() == "systemd\n"), None)
