"""`depthid run`"""

import argparse

from depthid.cli.kernel_notice import warn_if_not_compiled
from depthid.cli.options import add_settings_options
from depthid.service.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags override the settings file. A recording plays at its own pace, and ends the run."
    parser.add_argument("--loop", action="store_true", help="play a recording again and again")
    add_settings_options(parser)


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
    warn_if_not_compiled()
    Process(lambda: load_settings(args.config, vars(args)), models, loop=args.loop).run()
