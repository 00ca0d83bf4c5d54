"""`depthid bench`"""

import argparse
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from depthid import __version__
from depthid.cli.options import SOURCE_HELP, add_source_options
from depthid.errors import DepthidError
from depthid.identity.models import Models
from depthid.kernels.kernel import ahead_of_time_build
from depthid.vision.face_detector import FaceDetector
from depthid_tools.bench import commands, daemon, frame_times, png_import, scaling, search, stages
from depthid_tools.bench.fixtures import BenchFixtures
from depthid_tools.bench.footage import Footage
from depthid_tools.bench.push import push_figures
from depthid_tools.bench.soak import FRAMES, soak
from depthid_tools.harness.pcl import Pcl
from depthid_tools.harness.processes import command_seconds
from depthid_tools.reporting.report import Table, markdown

PARTS = ("frames", "stages", "search", "daemon", "idle", "import", "commands", "growth")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Prints Markdown tables. It uses no broker but its own, and leaves galleries and settings alone."
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=f"{SOURCE_HELP} (default: simulated frames)")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="holds the PCL peer's source and clouds")
    parser.add_argument(
        "--beside", metavar="PYTHON", help="the Python of another installation, which also runs idle and import"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the tables to make")
    parser.add_argument("--repeats", type=int, default=10, metavar="N", help="runs of each timing (default: 10)")
    add_source_options(parser)
    long = parser.add_argument_group("long benchmarks, instead of the tables above; they need mosquitto")
    long.add_argument("--soak", type=int, nargs="?", const=FRAMES, metavar="FRAMES", help="the daemon under faults")
    long.add_argument("--push", action="store_true", help="pushes to running daemons")
    long.add_argument("--demo", type=Path, default=Path("demo"), metavar="DIR", help="their frames (default: demo)")


def run(args: argparse.Namespace) -> None:
    if args.repeats < 1:
        raise DepthidError("--repeats must be at least 1.")
    for table in _long(args) if args.push or args.soak is not None else _tables(args):
        print(markdown(table), flush=True)


def _long(args: argparse.Namespace) -> Iterator[Table]:
    if not (args.demo / "people").is_dir():
        raise DepthidError(f"{args.demo} has no people/ folder. Point --demo at the demo folder of depthid's checkout.")
    if args.push:
        yield push_figures(args.demo)
    if args.soak is not None:
        yield soak(args.demo, args.soak)


def _tables(args: argparse.Namespace) -> Iterator[Table]:
    if args.beside:
        command_seconds("--version", python=args.beside)  # better to fail before the slow parts
    models = Models.load()
    footage = Footage.open(args.source, args.camera, args.rotation, FaceDetector(models.vision))
    pcl = Pcl.build(args.peers) if args.peers else None
    parts: dict[str, Callable[[BenchFixtures], Table]] = {
        "frames": lambda fixtures: frame_times.frame_times(fixtures, pcl),
        "stages": stages.stage_times,
        "search": search.search_times,
        "daemon": daemon.daemon_figures,
        "idle": daemon.idle_loads,
        "import": png_import.import_rates,
        "commands": commands.command_times,
        "growth": scaling.scaling,
    }
    jit = 'from the JIT, unlike in the service (run "depthid compile" first)'
    build = "built ahead of time" if ahead_of_time_build() else jit
    rows, columns = footage.person[0].values.shape
    print(f"depthid {__version__} on {_processor()}, Python {platform.python_version()}, one thread.")
    print(f"Kernels {build}; {footage.origin}, {columns}x{rows}.\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="depthid-bench-") as scratch:
        fixtures = BenchFixtures(models, footage, Path(scratch), args.repeats, args.beside)
        for part in dict.fromkeys(args.only):
            try:
                yield parts[part](fixtures)
            except DepthidError as error:
                if part not in ("daemon", "idle") or args.only is not PARTS:
                    raise
                print(f"{error}\n", file=sys.stderr)  # many boards have no broker of their own


def _processor() -> str:
    """A Raspberry Pi gives its model, other machines their processor's."""
    info = Path("/proc/cpuinfo")
    names = re.findall(r"^(?:Model|model name)\s*: (.+)", info.read_text(), re.MULTILINE) if info.exists() else []
    return f"{names[-1]} ({platform.machine()})" if names else platform.machine()
