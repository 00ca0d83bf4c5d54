"""`depthid simulate`"""

import argparse
from pathlib import Path

from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.datasets.simulator.sensor import KINDS
from depthid_tools.simulate import recordings

_WHAT = {
    "sets": (recordings.write_sets, "the thesis's six sets, as OUT/person/set/frames"),
    "visits": (recordings.write_visits, "people to enrol, a stranger, and a clip in which they come and go"),
    "no-faces": (recordings.write_no_faces, "clutter, hands, boards, balls and people facing away"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=_WHAT, help="; ".join(f"{name}: {text}" for name, (_, text) in _WHAT.items()))
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    parser.add_argument("--head-model", type=Path, required=True, help="an ICT-FaceKit checkout, or its .npz")
    parser.add_argument("--people", type=int, default=3)
    parser.add_argument("--frames", type=int, default=30, help="in each clip or visit (default 30)")
    parser.add_argument("--sensor", choices=KINDS, default=KINDS[0])
    parser.add_argument("--calibration", type=float, default=0.0, help="spread of the sensor's scale error, as 0.02")
    parser.add_argument("--small", action="store_true", help="a narrow, empty view, for files a tenth the size")
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> None:
    options = recordings.RecordingOptions(
        load_head_model(args.head_model), args.out, args.people, args.frames, args.sensor, args.calibration,
        args.small, args.seed,
    )  # fmt: skip
    print(f"Wrote {_WHAT[args.what][0](options)} simulated frames to {args.out}")
