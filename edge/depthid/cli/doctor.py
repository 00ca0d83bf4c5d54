"""`depthid doctor`"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from depthid.cli.run import add_settings_options
from depthid.errors import DepthidError
from depthid.finding import Finding, Verdict
from depthid.service.checkup import examine
from depthid.service.settings import installed_files, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no flags it checks every installed service. Exits 1 if something must be mended."
    add_settings_options(parser)


def run(args: argparse.Namespace) -> int:
    installed = [file for file in installed_files() if not args.broker and args.device in (None, file.stem)]
    faults = 0
    for file in [args.config] if args.config or not installed else installed:
        for finding in _findings(file, args):
            print(f"{finding.verdict:5} {finding.subject:12} {finding.text}", flush=True)
            faults += finding.verdict is Verdict.MEND
        print()
    print(f"{faults} to mend." if faults else "Nothing to mend.")
    return int(faults > 0)


def _findings(file: Path | None, args: argparse.Namespace) -> Iterator[Finding]:
    try:
        settings = load_settings(file, vars(args))
    except DepthidError as error:
        yield Finding(Verdict.MEND, "settings", str(error))
        return
    yield Finding(Verdict.OK, "settings", f'Device "{settings.device}", from {file or "the flags"}.')
    yield from examine(settings)
