"""`depthid run`"""

import argparse
from pathlib import Path

from depthid.cli.options import SOURCE_HELP, add_source_options
from depthid.service.mqtt.config import add_broker_options
from depthid.service.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags override the settings file. A recording plays at its own pace, and ends the run."
    parser.add_argument("--loop", action="store_true", help="play a recording again and again")
    add_settings_options(parser)


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="the settings file")
    parser.add_argument("--source", help=f"{SOURCE_HELP} (default: kinect)")
    parser.add_argument("--gallery", metavar="FILE", help="read again whenever it changes; need not exist yet")
    parser.add_argument("--device", metavar="NAME", help="topics go under depthid/NAME (default: the host's name)")
    parser.add_argument("--key", metavar="FILE", help="from `depthid keygen`; without one, no request is taken")
    add_source_options(parser)
    parser.set_defaults(rotation=None)
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    from depthid.identity.models import Models
    from depthid.kernels.kernel import require_kernels
    from depthid.service.memory import protect_memory, release_start_up_memory

    require_kernels()  # first: loading the models runs a kernel, and would blame its failure on them
    # Loading the models is the peak of memory, so it comes before the rest is even imported.
    models = Models.load()
    release_start_up_memory()
    protect_memory()

    from depthid.service.process import Process
    from depthid.service.systemd import start_logging

    start_logging()
    Process(lambda: load_settings(args.config, vars(args)), models, loop=args.loop).run()
