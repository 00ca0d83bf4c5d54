"""`depthid evaluate`"""

import argparse
import math
from pathlib import Path

from depthid.cli.options import add_source_options
from depthid.errors import DepthidError
from depthid_tools.datasets.reference import Reference
from depthid_tools.harness.variant import Variant, models_of
from depthid_tools.reporting.report import Report

DRAWS = 60  # with 11 people that is every household of 1 and of 2
PROTOCOLS = ("sets", "household", "thousand", "walk", "changes", "linger", "decoys", "sensors")
SLOW_PROTOCOLS = ("found", "learning", "year", "following")  # slow, so they run only when they are named


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="laid out as person/condition/frames")
    what.add_argument("--simulated", type=Path, metavar="HEAD_MODEL", help="an ICT-FaceKit checkout, or its .npz")
    parser.add_argument("--out", type=Path, default=Path("evaluation"), metavar="DIR", help="default: evaluation")
    parser.add_argument("--models", type=Path, metavar="DIR", help="measure these instead of the shipped ones")
    parser.add_argument("--ablation", type=Path, metavar="DIR", help='compare with those of "train --ablations DIR"')
    parser.add_argument("--jobs", type=int, default=-1, metavar="N", help="processes (default: all cores)")
    add_source_options(parser)

    folder = parser.add_argument_group("with a folder")
    folder.add_argument("--enrol", "--enroll", nargs="+", default=(), metavar="CONDITION", help="what to enrol from")
    folder.add_argument("--draws", type=int, default=DRAWS, metavar="N", help=f"households per size (default: {DRAWS})")
    folder.add_argument("--no-safety", dest="safety", action="store_false", help="skip the slow trials of mistakes")
    folder.add_argument("--growth", action="store_true", help="add the slow trial of learning faces that grow")

    simulated = parser.add_argument_group("with --simulated")
    choices = PROTOCOLS + SLOW_PROTOCOLS
    simulated.add_argument(
        "--only", nargs="*", choices=choices, default=PROTOCOLS, help="default: all but the last four"
    )
    simulated.add_argument("--size", type=float, default=1.0, help="a share of the full number of people, as 0.1")
    simulated.add_argument("--seed", type=int, default=0, help="picks other people; none was ever trained on")
    simulated.add_argument("--cache", type=Path, metavar="DIR", help="keeps their codes, for a quicker second run")


def run(args: argparse.Namespace) -> None:
    if args.draws < 1 or args.seed < 0 or args.jobs == 0 or not 0 < args.size < math.inf:
        raise DepthidError("--draws and --jobs must be at least 1, --seed at least 0, and --size above 0.")
    if args.out.is_file():
        raise DepthidError(f"{args.out} is a file. --out takes a folder, for report.html and results.json.")
    from joblib import parallel_config

    variant = Variant(folder=args.models)
    variants = variant.with_ablations(args.ablation) if args.ablation else [variant]
    for each in variants:
        models_of(each)  # fails now, and not after minutes of work
    with parallel_config(n_jobs=args.jobs):
        report = (_simulated if args.simulated else _recorded)(args, variants)
    page = report.write(args.out)
    print(report.summary())
    print(f"Wrote {page} and {page.with_name('results.json')}")


def _recorded(args: argparse.Namespace, variants: list[Variant]) -> Report:
    from depthid_tools.datasets.labelled_folder import read_folder
    from depthid_tools.datasets.plan import comparable
    from depthid_tools.evaluate.following import add_real_following
    from depthid_tools.evaluate.growth import add_growth
    from depthid_tools.evaluate.recorded import evaluate_folder
    from depthid_tools.evaluate.scenes import add_scenes

    data = Reference.at(args.folder)
    options = {name: getattr(args, name) for name in ("camera", "rotation", "enrol", "draws", "safety")}
    folder = data.faces if data else args.folder
    report = evaluate_folder(folder, variants=variants, **options)
    if args.growth:
        add_growth(report, comparable(read_folder(folder, args.camera))[0], report.results["plan"], variants[0])
    if data:
        add_scenes(report, data, models_of(variants[0]))
        add_real_following(report, data, models_of(variants[0]))
    return report


def _simulated(args: argparse.Namespace, variants: list[Variant]) -> Report:
    from depthid.vision.heads import MODEL_FILES, HeadModels
    from depthid_tools.evaluate.simulated.dataset import SimulatedDataset
    from depthid_tools.evaluate.simulated.finding import add_found
    from depthid_tools.evaluate.simulated.following import add_following
    from depthid_tools.evaluate.simulated.learning import add_learned_changes, add_year
    from depthid_tools.evaluate.simulated.protocols import evaluate_simulated

    dataset = SimulatedDataset.open(args.simulated, args.seed, args.size, args.cache, variants[0])
    report = evaluate_simulated(dataset, [name for name in args.only if name in PROTOCOLS], variants)
    if "found" in args.only:
        add_found(report, dataset)
    if "learning" in args.only:
        add_learned_changes(report, dataset)
    if "year" in args.only:
        add_year(report, dataset)
    if "following" in args.only:
        heads = HeadModels.load(args.models if args.models and (args.models / MODEL_FILES[0]).exists() else None)
        add_following(report, args.simulated, heads, args.seed, args.size)
    return report
