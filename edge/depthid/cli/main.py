"""Finds the command asked for and imports that one alone, so that start-up stays quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from depthid import __version__
from depthid.atomic_file import real_path
from depthid.cli.error_text import error_text
from depthid.errors import DepthidError

# name: (module, summary). A module has `configure(parser)` and `run(args) -> int | None`.
COMMANDS = {
    "enroll": ("depthid.cli.commands.enrol", "add a person, or more views of one (also spelt enrol)"),
    "gallery": ("depthid.cli.commands.gallery", "import, list, remove or rename the people of a gallery"),
    "identify": ("depthid.cli.commands.identify", "print who is in every frame of a source"),
    "run": ("depthid.cli.commands.run", "run the daemon"),
    "record": ("depthid.cli.commands.record", "save a source's frames to a folder"),
    "watch": ("depthid.cli.commands.watch", "show events as they happen"),
    "pause": ("depthid.cli.commands.pause", "close a board's sensor until it is resumed"),
    "resume": ("depthid.cli.commands.pause", "open a paused board's sensor again"),
    "doctor": ("depthid.cli.commands.doctor", "check the set-up and say how to fix any problem"),
    "retire": ("depthid.cli.commands.retire", "clear a board that is gone or renamed from the broker"),
    "keygen": ("depthid.cli.commands.keygen", "make a device's key"),
    "compile": ("depthid.cli.commands.compile", "build the kernels ahead of time for this processor"),
    "completion": ("depthid.cli.commands.completion", "print a shell's tab completion script"),
}
PATHS_AS_TEXT = ("source", "sources", "camera", "gallery", "key", "_file")  # how such arguments' names end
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
        print(f"depthid: {error_text(error, words)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def all_commands() -> dict[str, tuple[str, str]]:
    """With those that installed packages add."""
    from importlib.metadata import entry_points

    points = entry_points(group="depthid.commands")
    return COMMANDS | {name: entry for point in points for name, entry in point.load().items()}


def command_parsers(
    commands: dict[str, tuple[str, str]],
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of `depthid`, and that of each command, which its module has yet to configure."""
    parser = argparse.ArgumentParser(prog="depthid", description=sys.modules["depthid"].__doc__)
    parser.add_argument("--version", action="version", version=f"depthid {__version__}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    return parser, {name: choices.add_parser(name, help=text, description=text) for name, (_, text) in commands.items()}


def _dispatch(words: list[str]) -> int | None:
    if words[:1] == ["enrol"]:
        words[0] = "enroll"
    asked = words[0] if words else ""
    commands = COMMANDS if asked in COMMANDS else all_commands()
    parser, parsers = command_parsers(commands)
    try:
        if asked in commands:
            module = import_module(commands[asked][0])
            module.configure(parsers[asked])
            parsers[asked].set_defaults(run=module.run)
        args = parser.parse_args(words)
        _refuse_link_loops(args)
        status: int | None = args.run(args)
    except ModuleNotFoundError as error:
        if asked in COMMANDS:
            raise
        raise DepthidError(f'"{asked}" needs {error.name}. Install depthid with its "tools" extra.') from error
    return status


def _refuse_link_loops(args: argparse.Namespace) -> None:
    """pathlib takes such a path for a missing file in one place, and raises a RuntimeError in another."""
    for name, value in vars(args).items():
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) or (isinstance(path, str) and name.endswith(PATHS_AS_TEXT)):
                real_path(Path(path))
