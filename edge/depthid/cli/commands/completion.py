"""`depthid completion`"""

import argparse
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import shtab

from depthid.cli.main import all_commands, command_parsers

PATH_METAVARS = ("FILE", "FOLDER", "SOURCE", "PROFILE")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For bash: depthid completion bash > ~/.local/share/bash-completion/completions/depthid"
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: argparse.Namespace) -> None:
    commands = all_commands()
    parser, parsers = command_parsers(commands)
    for name, (module_name, _) in commands.items():
        with suppress(ModuleNotFoundError):  # without the "tools" extra, only such a command's name is completed
            import_module(module_name).configure(parsers[name])
    _complete_paths(parser)
    print(shtab.complete(parser, args.shell))


def _complete_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _complete_paths(command)
        elif action.type is Path or (action.metavar or action.dest.upper()) in PATH_METAVARS:
            vars(action)["complete"] = shtab.FILE
