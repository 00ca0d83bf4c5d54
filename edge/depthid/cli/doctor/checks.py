"""The checks of `depthid doctor` on this machine. Nothing here disturbs a running daemon or sets off an automation."""

import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain

from depthid.atomic_file import real_path
from depthid.cli.doctor.broker import check_broker
from depthid.cli.doctor.daemon import check_daemon
from depthid.cli.error_text import error_text
from depthid.errors import DepthidError
from depthid.finding import Finding, Severity
from depthid.identity.enrolment.audit import audit
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.store import read_gallery
from depthid.identity.models import Models
from depthid.kernels.kernel import ahead_of_time_build, build_file
from depthid.sensors.checks import check_sensor
from depthid.sensors.sources import open_clips
from depthid.service.mqtt.connection import TIMEOUT_S
from depthid.service.rpc.keys import read_key
from depthid.service.settings import Settings

AUDITED = 50  # suspect entries of each kind, at about 50 ms each


def check_setup(settings: Settings, *, installed: bool = False) -> Iterator[Finding]:
    """`installed` says that the settings are a service's, which runs in a sandbox."""
    yield from run_check("sensor", check_source(settings.source, settings.camera))
    yield from run_check("kernels", _kernels(installed=installed))
    yield from run_check("gallery", _gallery(settings))
    yield from run_check("key", _key(settings))
    yield from run_check("clock", _clock())
    yield from run_check("broker", chain(check_broker(settings), check_daemon(settings)))


def run_check(subject: str, check: Iterator[Finding]) -> Iterator[Finding]:
    """An error raised by the generator becomes a finding, so that the other checks still run."""
    try:
        yield from check
    except PermissionError as error:
        yield Finding(Severity.MEND, subject, f"May not read {error.filename}. Run doctor with sudo.")
    except (DepthidError, OSError) as error:
        yield Finding(Severity.MEND, subject, error_text(error))


def check_source(source: str, camera: str | None) -> Iterator[Finding]:
    clips = open_clips(source, camera)
    if clips[0].live:
        yield from check_sensor(source, camera=camera)
        return
    with closing(clips[0].frames()) as frames:
        next(frames, None)
    yield Finding(Severity.OK, "sensor", f"{source} is a recording that can be played.")


def _kernels(*, installed: bool) -> Iterator[Finding]:
    remedy = "Run the installer again." if installed else 'Run "depthid compile".'
    if ahead_of_time_build() and build_file():
        yield Finding(Severity.OK, "kernels", "Compiled for this processor.")
    elif ahead_of_time_build():
        yield Finding(Severity.NOTE, "kernels", f"Not tuned to this processor, so they may be slower. {remedy}")
    elif installed:
        fault = "Not compiled for this release and processor, so the service cannot start."
        yield Finding(Severity.MEND, "kernels", f"{fault} {remedy}")
    else:
        yield Finding(Severity.NOTE, "kernels", f"Not compiled, so the start is slow. {remedy}")


def _gallery(settings: Settings) -> Iterator[Finding]:
    path = settings.gallery
    if not real_path(path).exists():
        yield Finding(Severity.NOTE, "gallery", f'{path} is missing, so everyone is unknown. Run "depthid enroll".')
        return
    manifest = read_manifest(path)
    yield Finding(Severity.OK, "gallery", f"{len(manifest.people)} enrolled, revision {manifest.revision}.")
    models = Models.load()
    if notice := manifest.set_aside(models.fingerprint):
        yield Finding(Severity.NOTE, "gallery", notice)
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield Finding(Severity.MEND, "gallery", f"Other users can reach the faces in it. Run: chmod 600 {path}")
    for fault in audit(read_gallery(path, None).people, models, limit=AUDITED):
        # Two entries of one face may be twins, for whom there is no fix. Two faces in one entry give a wrong name.
        yield Finding(Severity.MEND if fault.kind == "mixed" else Severity.NOTE, "gallery", str(fault))


def _key(settings: Settings) -> Iterator[Finding]:
    if settings.key:
        read_key(settings.key)
        yield Finding(Severity.OK, "key", "A paired laptop can enrol and push.")
    else:
        yield Finding(Severity.NOTE, "key", 'There is no key, so no laptop can enrol or push. Run "depthid keygen".')


def _clock() -> Iterator[Finding]:
    answer = ""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S).stdout.strip()
    reading = time.strftime("%Y-%m-%d %H:%M:%S %Z")
    if answer == "yes":
        yield Finding(Severity.OK, "clock", f"{reading}, synchronised.")
    else:
        advice = "Automations ignore events from a wrong clock. Run: sudo timedatectl set-ntp true"
        yield Finding(Severity.NOTE, "clock", f"{reading}, not known to be synchronised. {advice}")
