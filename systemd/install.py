#!/usr/bin/env -S python3 -B
"""Installs depthid as a service. Run again, it upgrades, and keeps settings, keys and galleries."""

# This and its two modules use the standard library alone, in syntax that an old Python can parse far enough to be
# refused. With -B, root leaves no bytecode in the user's checkout.
from __future__ import annotations

import argparse
import fcntl
import getpass
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from install_commands import InstallError, install_packages, output, run, step, succeeds
from install_librealsense import WHEEL_PYTHON, build_librealsense, wheel_would_fit

HERE = Path(__file__).resolve().parent
HOME = Path("/opt/depthid")
CURRENT, RELEASES, DRIVERS = HOME / "current", HOME / "releases", HOME / "drivers"
SETTINGS, STATE = Path("/etc/depthid"), Path("/var/lib/depthid")
SYSTEM_FILES = {
    "systemd/depthid@.service": "/etc/systemd/system/depthid@.service",
    "systemd/sysusers.conf": "/etc/sysusers.d/depthid.conf",
    "systemd/uninstall.py": "/usr/local/sbin/depthid-uninstall",
    "firmware_config/60-depthid.rules": "/etc/udev/rules.d/60-depthid.rules",
    "firmware_config/modprobe.conf": "/etc/modprobe.d/depthid.conf",
}
COMMAND = Path("/usr/local/bin/depthid")
PLUGINS = SETTINGS / "plugins.txt"  # the owner's sensor plug-ins, as pip's requirements
OBSOLETE_UNIT = Path("/etc/systemd/system/depthid-kernels.service")  # 0.1.0 compiled at boot
PACKAGES = ["g++", "libfreenect0.5", "libsystemd-dev", "libusb-1.0-0", "pkg-config", "python3-dev", "python3-venv"]
SYSTEM_PATH = "/usr/local/bin:/usr/bin"  # the service cannot see home folders
SELF_TEST_SANDBOX = ["DynamicUser=yes", "MemoryDenyWriteExecute=yes", "PrivateNetwork=yes", "RuntimeMaxSec=600"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", metavar="NAME", help="this sensor's name, such as hall; a new one adds a sensor")
    parser.add_argument("--sensor", metavar="SOURCE", help="kinect, realsense, a plug-in, or /run/depthid/NAME/frames")
    parser.add_argument("--camera", metavar="PROFILE", help="a stream's intrinsics: a profile, or a file's full path")
    parser.add_argument("--broker", metavar="URL", help="mqtt://HOST[:PORT], or mqtts:// for TLS")
    parser.add_argument("--username", metavar="NAME")
    parser.add_argument("--password-file", metavar="FILE", type=Path)
    parser.add_argument("--package", metavar="WHEEL", default=str(HERE.parent), help="default: this checkout")
    args = parser.parse_args()
    try:
        check_machine()
        os.umask(0o022)  # the service's user must be able to read what root installs
        with Path("/run/depthid-install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            install(args)
    except (InstallError, OSError, UnicodeError) as error:
        print(f"install: {error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, EOFError):
        return 130
    return 0


def check_machine() -> None:
    if sys.maxsize < 1 << 32:
        raise InstallError("this system is 32-bit, and numba and onnxruntime exist only for 64. Install a 64-bit OS.")
    if tuple(sys.version_info) < (3, 11):
        raise InstallError(f"Python is {platform.python_version()}; depthid needs 3.11, as in Pi OS bookworm or later.")
    if os.geteuid():
        raise InstallError("run this with sudo.")
    if not (Path("/run/systemd/system").is_dir() and shutil.which("apt-get")):
        raise InstallError("this needs Raspberry Pi OS, Debian or Ubuntu, running systemd.")


def install(args: argparse.Namespace) -> None:
    device, keys, password = choose(args)
    install_packages(PACKAGES)
    previous = CURRENT.resolve() if CURRENT.exists() else None
    paired = {name for name in devices() if has_key(name)}
    realsense = is_realsense(keys) or any(is_realsense(settings_in(file)) for file in SETTINGS.glob("*.toml"))
    RELEASES.mkdir(parents=True, exist_ok=True)
    release = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=RELEASES))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            build(release, interpreter(realsense), args.package, previous)
            if realsense:
                add_realsense(release)
            new_settings = [write_settings(Path(scratch), device, keys, release)] if keys else []
            verify(release, [*new_settings, *SETTINGS.glob("*.toml")], previous)
            for file in new_settings:
                SETTINGS.mkdir(exist_ok=True)
                shutil.copy(file, SETTINGS)
    except BaseException:
        shutil.rmtree(release)
        print("The new release was dropped; whatever ran before is untouched.", file=sys.stderr)
        raise
    if password is not None:
        write_secret(SETTINGS / device / "password", password)
    switch(release, previous, device if keys else None)

    print("\n== Checking the set-up", flush=True)
    healthy = subprocess.run([COMMAND, "doctor"], check=False).returncode == 0
    advice = "" if healthy else ' Fix the problems above, then run "sudo depthid doctor".'
    print(f"\ndepthid is installed.{advice}\n", flush=True)
    for name in devices():
        if name in paired:  # an upgrade's output ends up in logs and bug reports
            print(f'To pair another laptop, run "sudo depthid keygen {SETTINGS}/{name}/key --keep".', flush=True)
    for name in sorted(set(devices()) - paired):
        subprocess.run([COMMAND, "keygen", SETTINGS / name / "key", "--keep"], check=False)


def choose(args: argparse.Namespace) -> tuple[str, dict[str, str], str | None]:
    """The device, its settings if it is new, and its password if one was given."""
    given = {"source": args.sensor, "camera": args.camera, "broker": args.broker, "username": args.username}
    password = args.password_file.read_text(encoding="utf-8-sig").rstrip("\n") if args.password_file else None
    if devices() and not (args.device or any(given.values()) or args.password_file):
        return "", {}, None
    only = devices()[0] if len(devices()) == 1 else ""
    device = args.device or only or ask("A name for this sensor, such as hall", platform.node().split(".")[0])
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", device):
        raise InstallError(f"{device!r} cannot name a device. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    if device in devices():
        file = SETTINGS / f"{device}.toml"
        for key, value in given.items():
            if value and settings_in(file).get(key) != value:
                raise InstallError(f"{file} is kept as it is. Change its {key} there, or add a sensor with --device.")
        return device, {}, password
    keys = {
        "source": args.sensor or ask("Sensor: kinect or realsense", "kinect"),
        "broker": args.broker or ask("MQTT broker, such as mqtt://homeassistant.local"),
    }
    if args.camera:
        keys["camera"] = args.camera
    if not keys["broker"]:
        raise InstallError("a broker is needed. Pass --broker mqtt://HOST.")
    if "@" in keys["broker"]:
        raise InstallError("the settings are no place for a login. Use --username and --password-file.")
    if username := args.username or ask("Its user name, if any"):
        keys["username"] = username
        if password is None and sys.stdin.isatty():
            password = getpass.getpass("Its password: ")
    return device, keys, password


def ask(question: str, default: str = "") -> str:
    answer = input(f"{question} [{default}]: " if default else f"{question}: ") if sys.stdin.isatty() else ""
    return answer.strip() or default


def interpreter(realsense: bool) -> str:
    """This Python, unless another on the system spares a RealSense's driver its build."""
    return (realsense and wheel_would_fit() and shutil.which(WHEEL_PYTHON, path=SYSTEM_PATH)) or sys.executable


def build(release: Path, python: str, package: str, previous: Path | None) -> None:
    release.chmod(0o755)
    step(f"Building the release in {release}", Path(python).resolve(), "-m", "venv", release)
    run(*pip_locked(release, HERE / "requirements/build.txt"))
    address = package if "://" in package else Path(package).resolve().as_uri()
    run(*pip(release), "--no-deps", "--no-build-isolation", f"depthid @ {address}")
    if not (locks := locks_of(release)).is_dir():
        raise InstallError(f"{package} is older than this installer. Use the installer of that release.")
    run(*pip_locked(release, locks / "build.txt"))  # a wheel may be of another release than this file
    run(*pip_locked(release, locks / "service.txt"))
    if PLUGINS.exists():
        step(f"Adding the plug-ins in {PLUGINS}", *pip(release), "-r", PLUGINS, "-c", locks / "constraints.txt")
    # A build's name is a hash of all that it depends on, so one that no longer fits is ignored and replaced.
    for kernels in previous.glob("lib/*/site-packages/depthid/kernels/built_*") if previous else ():
        shutil.copy(kernels, package_folder(release) / "kernels")
    step("Compiling the kernels for this processor, which can take minutes", release / "bin/depthid", "compile")
    step("Compiling them for any other model too", release / "bin/depthid", "compile", "--portable")
    # The compiler is half of the environment's size, and the service never loads it.
    build_only = versions_in(locks / "build.txt").keys() - versions_in(locks / "service.txt").keys()
    run(release / "bin/pip", "uninstall", "-q", "-y", *sorted(build_only))
    # onnxruntime's library for C programs, 35 MB. Its Python module holds the same code, and does not link to it.
    for library in package_folder(release).parent.glob("onnxruntime/capi/libonnxruntime.so.*"):
        library.unlink()


def verify(release: Path, settings: list[Path], previous: Path | None) -> None:
    """Tests the release on the settings, on the galleries and in a sandbox."""
    test = [release / "bin/python", package_folder(release) / "systemd/self_test.py"]
    step("Testing the new release", *test, *settings)
    run("systemd-run", "-q", "--wait", "--pipe", "--collect", *(f"-p{each}" for each in SELF_TEST_SANDBOX), *test)
    for gallery in STATE.glob("*/people.gallery") if previous else ():
        listing: list[str | Path] = ["gallery", "list", "--gallery", gallery]
        if succeeds(CURRENT / "bin/depthid", *listing) and not succeeds(release / "bin/depthid", *listing):
            raise InstallError(f"the new release cannot read {gallery}. Is it older than the one installed?")


def add_realsense(release: Path) -> None:
    """From its wheel where there is one. On ARM there mostly is not, so it is built, once per version."""
    site = package_folder(release).parent
    lock = locks_of(release) / "realsense.txt"
    version = ".".join(versions_in(lock)["pyrealsense2"].split(".")[:3])  # the fourth number counts the wheel's builds
    print("\n== Adding the RealSense driver", flush=True)
    if succeeds(*pip_locked(release, lock), "--only-binary=:all:"):
        if succeeds(release / "bin/python", "-c", "import pyrealsense2"):
            return
        run(release / "bin/pip", "uninstall", "-q", "-y", "pyrealsense2")  # its wheel can claim too old a glibc
    python = release / "bin/python"
    tag = output(python, "-c", "import sys; print(sys.implementation.cache_tag)").strip()
    built = DRIVERS / f"librealsense-{version}-{tag}"
    if not built.exists():
        build_librealsense(version, python, built)
    shutil.copytree(built, site, dirs_exist_ok=True)


def write_settings(folder: Path, device: str, keys: dict[str, str], release: Path) -> Path:
    text = (package_folder(release) / "firmware_config/settings.toml").read_text(encoding="utf-8")
    for key, value in keys.items():
        before, after = re.split(rf"^#{key} = .*$", text, maxsplit=1, flags=re.MULTILINE)
        text = f"{before}{key} = {json.dumps(value, ensure_ascii=False)}{after}"
    file = folder / f"{device}.toml"
    file.write_text(text, encoding="utf-8")
    return file


def write_secret(file: Path, text: str) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(0o600)
    file.write_text(text, encoding="utf-8")


def switch(release: Path, previous: Path | None, new_device: str | None) -> None:
    print("\n== Starting it", flush=True)
    # A device that its owner has disabled stays so.
    units = [f"depthid@{name}" for name in devices()]
    running = [unit for unit in units if not previous or succeeds("systemctl", "is-enabled", unit)]
    wanted = {*running, f"depthid@{new_device}"} if new_device else set(running)
    try:
        activate(release)
        for name in devices():
            for secret in ("password", "key", "cert-key"):  # the unit needs all three files
                if not (SETTINGS / name / secret).exists():
                    write_secret(SETTINGS / name / secret, "")
            output(COMMAND, "keygen", SETTINGS / name / "key", "--keep")
        for unit in wanted:
            run("systemctl", "-q", "enable", unit)
            run("systemctl", "restart", unit)
        for unit in set(units) - set(wanted):
            run("systemctl", "try-restart", unit)
    except BaseException:
        if previous:
            activate(previous)
            succeeds("systemctl", "restart", *running)
            shutil.rmtree(release)
            print('The previous release is back. "journalctl -t depthid" has the cause.', file=sys.stderr)
        raise
    for old in set(RELEASES.iterdir()) - {release, previous}:
        shutil.rmtree(old)
    if OBSOLETE_UNIT.exists():  # not sooner: going back to the previous release would need it
        run("systemctl", "stop", OBSOLETE_UNIT.name)
        OBSOLETE_UNIT.unlink()
        run("systemctl", "daemon-reload")


def activate(release: Path) -> None:
    for source, target in SYSTEM_FILES.items():
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(package_folder(release) / source, target)
        Path(target).chmod(0o755 if "bin/" in target else 0o644)
    (HOME / "files.txt").write_text("".join(f"{file}\n" for file in (*SYSTEM_FILES.values(), COMMAND)))
    os.sync()  # so that a power cut never leaves the link pointing at a half-written release
    for link, destination in ((CURRENT, release), (COMMAND, CURRENT / "bin/depthid")):
        temporary = link.with_name(f".{link.name}")
        temporary.unlink(missing_ok=True)
        temporary.symlink_to(destination)
        temporary.replace(link)
    run("systemd-sysusers", "depthid.conf")
    run("systemctl", "daemon-reload")
    if Path("/run/udev/control").exists():  # a container has no udev
        run("udevadm", "control", "--reload")
        run("udevadm", "trigger", "--settle", "--subsystem-match=usb", "--subsystem-match=video4linux")


def devices() -> list[str]:
    return sorted(file.stem for file in SETTINGS.glob("*.toml"))


def has_key(device: str) -> bool:
    key = SETTINGS / device / "key"
    return key.exists() and key.stat().st_size > 0


def is_realsense(settings: Mapping[str, object]) -> bool:
    return str(settings.get("source")).strip().startswith("realsense")


def settings_in(file: Path) -> dict[str, object]:
    import tomllib  # not before the version check

    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InstallError(f"{file}: {error}. Correct it, and run this again.") from error


def package_folder(release: Path) -> Path:
    return next(release.glob("lib/*/site-packages/depthid"))


def locks_of(release: Path) -> Path:
    return package_folder(release) / "systemd/requirements"


def versions_in(lock: Path) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", lock.read_text(encoding="utf-8"), flags=re.MULTILINE))


def pip_locked(release: Path, lock: Path) -> list[str | Path]:
    """Without isolation, since pip would fetch an isolated build's tools with no check of their hashes."""
    return [*pip(release), "--require-hashes", "--no-deps", "--no-build-isolation", "-r", lock]


def pip(release: Path) -> list[str | Path]:
    return [release / "bin/pip", "install", "-q", "--use-pep517", "--no-cache-dir", "--disable-pip-version-check"]


if __name__ == "__main__":
    sys.exit(main())
