"""`depthid compile`"""

import argparse

from depthid.kernels.build import build
from depthid.kernels.kernel import build_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Afterwards depthid starts quickly and never imports numba. Needs a C compiler."
    parser.add_argument("--portable", action="store_true", help="a slower build, used on any other processor")


def run(args: argparse.Namespace) -> None:
    print(f"Kernels are compiled: {build_file(portable=args.portable) or build(portable=args.portable)}")
