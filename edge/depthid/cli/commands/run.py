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
    from depthid.service.memory import protect_memory, release_start_up_memory, share_one_heap
    from depthid.vision.heads import HeadModels

    share_one_heap()
    require_kernels()  # first: loading the models runs a kernel, and would blame its failure on them
    release_start_up_memory()  # after each step, so that their needs do not add up to a peak
    models = Models.load()
    HeadModels.load()  # kept for the pipeline
    release_start_up_memory()

    from depthid.service.process import Process
    from depthid.service.systemd import start_logging

    release_start_up_memory()
    protect_memory()
    start_logging()
    warn_if_not_compiled()
    Process(lambda: load_settings(args.config, vars(args)), models, loop=args.loop).run()
