"""`depthid doctor`"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from depthid.cli.doctor.bug_report import BugReport
from depthid.cli.doctor.checks import check_setup, check_source, run_check
from depthid.cli.doctor.sample import check_sample, check_sample_directly
from depthid.cli.options import BROKER_FILE_FLAGS, add_settings_options
from depthid.errors import DepthidError
from depthid.finding import Finding, Severity
from depthid.service.monitor.sample import MAX_SAMPLE_S, MIN_SAMPLE_S, SAMPLE_S
from depthid.service.settings import INSTALLED_SETTINGS, Settings, installed_files, load_settings

_PATH_FLAGS = ("config", "source", "camera", "gallery", "key", *BROKER_FILE_FLAGS)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no flags it checks every installed service. Exits 1 if there is a problem to fix."
    parser.add_argument(
        "--look",
        nargs="?",
        const=SAMPLE_S,
        type=_seconds,
        metavar="SECONDS",
        help=f"sample the sensor while someone stands before it, and judge its placement (default: {SAMPLE_S:g} s)",
    )
    parser.add_argument("--json", action="store_true", help="a report to attach to a bug, without secrets or names")
    add_settings_options(parser)


def run(args: argparse.Namespace) -> int:
    installed = [file for file in installed_files() if not args.broker and args.device in (None, file.stem)]
    report, faults = BugReport(), 0
    for file in [args.config] if args.config or not installed else installed:
        settings, findings = _examine(file, args)
        found = list(findings if args.json else _printed(findings))
        faults += sum(finding.verdict is Severity.MEND for finding in found)
        if args.json:
            report.add(found, settings, [file, *(getattr(args, flag) for flag in _PATH_FLAGS)])
    print(report.json() if args.json else f"Problems to fix: {faults}." if faults else "No problems found.")
    return int(faults > 0)


def _examine(file: Path | None, args: argparse.Namespace) -> tuple[Settings | None, Iterable[Finding]]:
    if args.look and not (file or args.broker):
        return None, _sensor_findings(args)
    try:
        settings = load_settings(file, vars(args))
    except DepthidError as error:
        return None, [Finding(Severity.MEND, "settings", str(error))]
    return settings, _findings(settings, file, args.look)


def _findings(settings: Settings, file: Path | None, look_s: float | None) -> Iterator[Finding]:
    yield Finding(Severity.OK, "settings", f'Device "{settings.device}", from {file or "the flags"}.')
    yield from check_setup(settings, installed=file is not None and file.absolute().parent == INSTALLED_SETTINGS)
    if look_s:
        _announce_sampling(look_s)
        yield from run_check("look", check_sample(settings, look_s))


def _sensor_findings(args: argparse.Namespace) -> Iterator[Finding]:
    """A sensor can be tried before there is a broker."""
    source = args.source or "kinect"
    yield Finding(Severity.NOTE, "settings", "No broker is given, so only the sensor is checked.")
    yield from run_check("sensor", check_source(source, args.camera))
    _announce_sampling(args.look)
    sample = check_sample_directly(source, args.camera, args.rotation or 0, args.look, mirrored=bool(args.mirrored))
    yield from run_check("look", sample)


def _printed(findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        text = "".join(letter if letter.isprintable() else " " for letter in finding.text)  # some is from the broker
        print(f"{finding.verdict:5} {finding.subject:12} {text}", flush=True)
        yield finding
    print()


def _announce_sampling(seconds: float) -> None:
    print(f"Looking for {seconds:g} s. Stand where people will be, and look where they will look.", file=sys.stderr)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if MIN_SAMPLE_S <= float(text) <= MAX_SAMPLE_S:
            return float(text)
    raise argparse.ArgumentTypeError(f"give a number of seconds from {MIN_SAMPLE_S:g} to {MAX_SAMPLE_S:g}")
