"""Finds the command asked for and imports that one alone, so that start-up stays quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from depthid import __version__
from depthid.errors import DepthidError

# name: (module, summary). A module has `configure(parser)` and `run(args) -> int | None`.
COMMANDS = {
    "enroll": ("depthid.cli.commands.enrol", "add a person, or more views of one (also spelt enrol)"),
    "gallery": ("depthid.cli.commands.gallery", "import, list, remove or rename the people of a gallery"),
    "identify": ("depthid.cli.commands.identify", "print who is in every frame of a source"),
    "run": ("depthid.cli.commands.run", "run the daemon"),
    "record": ("depthid.cli.commands.record", "save a source's frames to a folder"),
    "watch": ("depthid.cli.commands.watch", "show events as they happen"),
    "doctor": ("depthid.cli.commands.doctor", "check the set-up and say how to fix any problem"),
    "retire": ("depthid.cli.commands.retire", "clear a board that is gone or renamed from the broker"),
    "keygen": ("depthid.cli.commands.keygen", "make a device's key"),
    "compile": ("depthid.cli.commands.compile", "build the kernels ahead of time for this processor"),
}
INTERRUPTED = 130  # the shell's status for Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may not have the letters of a name
    try:
        return _dispatch(words) or 0
    except BrokenPipeError:
        # The reader left, as `head` does; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (DepthidError, OSError) as error:
        print(f"depthid: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def _dispatch(words: list[str]) -> int | None:
    if words[:1] == ["enrol"]:
        words[0] = "enroll"
    asked = words[0] if words else ""
    commands = COMMANDS if asked in COMMANDS else COMMANDS | _added_commands()
    parser = argparse.ArgumentParser(prog="depthid", description=sys.modules["depthid"].__doc__)
    parser.add_argument("--version", action="version", version=f"depthid {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, (module_name, summary) in commands.items():
            command = choices.add_parser(name, help=summary, description=summary)
            if name == asked:
                module = import_module(module_name)
                module.configure(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(words)
        status: int | None = args.run(args)
    except ModuleNotFoundError as error:
        if asked in COMMANDS:
            raise
        raise DepthidError(f'"{asked}" needs {error.name}. Install depthid with its "tools" extra.') from error
    return status


def _added_commands() -> dict[str, tuple[str, str]]:
    from importlib.metadata import entry_points

    return {name: entry for point in entry_points(group="depthid.commands") for name, entry in point.load().items()}
