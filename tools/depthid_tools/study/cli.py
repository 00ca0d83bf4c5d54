"""`depthid study`"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from depthid.cli.options import add_source_options
from depthid.errors import DepthidError
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.reporting.report import Report, Table, markdown
from depthid_tools.study.jobs import Cache, workers

Number = TypeVar("Number", int, float)

SHOT_PARTS = ("pairs", "transfer", "svm", "keypoints", "patches")


def configure(parser: argparse.ArgumentParser) -> None:
    studies = parser.add_subparsers(metavar="STUDY", required=True)

    shot = _add_study(studies, "shot", "Schimbinschi 2013: SHOT descriptors and nearest-neighbour experts", _shot)
    shot.add_argument("folder", type=Path, help="laid out as person/set/frames: depth images, or PCD crops of faces")
    shot.add_argument("--only", nargs="+", choices=SHOT_PARTS, default=SHOT_PARTS, help="the experiments to run")
    shot.add_argument(
        "--svm-keypoints", type=_above(0, int), default=1000, metavar="N", help="to tune the SVMs on (default: 1000)"
    )

    kfld = _add_study(studies, "kfld", "Nadig: the kernel Fisher discriminant and Karklin's model", _kfld)
    kfld.add_argument("folder", type=Path, help="grey images with an eyes.csv, or depth frames as person/set/frames")
    kfld.add_argument("--eyes", type=Path, metavar="FILE", help="a list other than FOLDER/eyes.csv")
    kfld.add_argument("--splits", type=_above(0, int), default=20, metavar="N", help="random splits (default: 20)")
    kfld.add_argument("--sigma", type=_above(0, float), default=25.0, help="the Gaussian kernel's width (default: 25)")
    expert = "also try KFLD+v beside the daemon's experts, trained on people simulated from this ICT-FaceKit model"
    kfld.add_argument("--expert", type=Path, metavar="HEAD_MODEL", help=expert)
    kfld.add_argument("--expert-people", type=_above(5, int), default=300, metavar="N", help="simulated (default: 300)")

    pcl = _add_study(studies, "pcl", "the descriptors' values and speed beside the Point Cloud Library's", _pcl)
    pcl.add_argument("folder", type=Path, help="holds pcl_peer.cpp, build-pcl-peer, face.pcd and template.pcd")
    pcl.set_defaults(jobs=1, dask=None)

    for study in (shot, kfld):
        study.add_argument("--seed", type=_above(-1, int), default=1, help="of every random choice (default: 1)")
        study.add_argument("--jobs", type=_above(0, int), default=-1, metavar="N", help="processes (default: all)")
        study.add_argument("--dask", metavar="ADDRESS", help="use the Dask cluster with this scheduler instead")
        add_source_options(study)


def run(args: argparse.Namespace) -> None:
    if not args.folder.is_dir():
        raise DepthidError(f"{args.folder} is not a folder. Give the one that holds the recordings or images.")

    with workers(args.jobs, args.dask):
        report = args.study(args, Cache(args.out / "cache"))
    page = report.write(args.out)
    print(report.text, end="\n\n")
    for section in report.sections:
        for table in section.blocks:
            if isinstance(table, Table):
                print(f"{section.title}: {markdown(table)}")
    print(f"Wrote {page} and {page.with_name('results.json')}")


def _shot(args: argparse.Namespace, cache: Cache) -> Report:
    from depthid_tools.study.shot.reading import read_corpus
    from depthid_tools.study.shot.study import run_study

    report = Report(f"SHOT and region experts on {args.folder.resolve().name}")
    corpus = read_corpus(report, args.folder, args.camera, args.rotation)
    run_study(report, corpus, cache, parts=args.only, svm_samples=args.svm_keypoints, seed=args.seed)
    return report


def _kfld(args: argparse.Namespace, cache: Cache) -> Report:
    from depthid_tools.study.kfld import portraits
    from depthid_tools.study.kfld.eyes import read_eyes
    from depthid_tools.study.kfld.study import run_study

    report = Report(f"Kernel Fisher discriminant on {args.folder.resolve().name}")
    eyes = args.eyes or args.folder / "eyes.csv"
    if args.eyes or eyes.exists():
        if args.expert:
            raise DepthidError(f"--expert needs depth recordings, but {eyes} lists grey images. Leave it out.")
        marks = read_eyes(eyes, args.folder)
        images = run_parallel("Aligning images", portraits.from_image, [(mark,) for mark in marks])
        names, report.text = [mark.person for mark in marks], "Grey images, aligned by the eyes."
    else:
        from depthid_tools.study.recordings import read_recordings

        try:
            seen = read_recordings(args.folder, args.camera, args.rotation, portraits.from_frame)
        except DepthidError as error:
            raise DepthidError(f"{error} (If these are grey images, list them in {eyes}.)") from error
        images, names = [s.prepared for s in seen if s.prepared is not None], [s.person for s in seen if s.face]
        report.results["no_face"] = len(seen) - len(images)
        report.text = f"Registered range images; {len(seen) - len(images)} frames with no face are left out."
        if args.expert:
            from depthid_tools.study.kfld.expert import add_expert

            add_expert(report, seen, args.expert, args.expert_people, args.seed)
    run_study(report, images, names, cache, splits=args.splits, sigma=args.sigma, seed=args.seed)
    return report


def _pcl(args: argparse.Namespace, cache: Cache) -> Report:
    from depthid_tools.study.against_pcl import compare

    return compare(args.folder)


def _add_study(
    studies: "argparse._SubParsersAction[argparse.ArgumentParser]",
    name: str,
    summary: str,
    study: Callable[[argparse.Namespace, Cache], Report],
) -> argparse.ArgumentParser:
    parser = studies.add_parser(name, help=summary, description=summary)
    parser.set_defaults(study=study)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the report, and the cache")
    return parser


def _above(floor: int, kind: type[Number]) -> Callable[[str], Number]:
    def number_in_range(text: str) -> Number:
        if not floor < kind(text) < 2**32:
            raise ValueError(text)
        return kind(text)

    return number_in_range
