"""`depthid compile`"""

import argparse

from depthid.kernels.build import build
from depthid.kernels.kernel import ahead_of_time_build


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Afterwards depthid starts quickly and never imports numba. Needs a C compiler."


def run(args: argparse.Namespace) -> None:
    current = ahead_of_time_build()
    print(f"Kernels are compiled: {current.__file__ if current else build()}")
