"""`depthid train`"""

import argparse
from pathlib import Path

from depthid.cli.options import add_source_options, gallery_from
from depthid.errors import DepthidError
from depthid.identity.gallery.manifest import ADAPTATION
from depthid.identity.gallery.store import edit_gallery, read_gallery
from depthid.identity.models import Models
from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.reporting.report import markdown
from depthid_tools.train.adapt import adapt
from depthid_tools.train.detector import train_detector
from depthid_tools.train.heads import train_heads
from depthid_tools.train.identity import IdentityTrainer
from depthid_tools.train.shape import train_shape
from depthid_tools.train.training_run import TrainingRun


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--head-model", type=Path, help="rebuild the models from an ICT-FaceKit checkout, or its .npz")
    source.add_argument("--data", type=Path, metavar="FOLDER", help="adapt a gallery to person/condition/frames")
    parser.add_argument("--seed", type=int, default=0)
    rebuild = parser.add_argument_group("with --head-model")
    rebuild.add_argument("--out", type=Path, default=Path("models"), metavar="DIR", help="default: models")
    rebuild.add_argument("--cache", type=Path, default=Path(".cache/train"), metavar="DIR", help="default: %(default)s")
    rebuild.add_argument("--size", type=float, default=1.0, help="a share of the full amount of data, as 0.1")
    rebuild.add_argument("--jobs", type=int, default=-1, metavar="N", help="processes (default: all cores)")
    rebuild.add_argument("--ablations", type=Path, metavar="DIR", help="also write models that each lack one part")
    rebuild.add_argument("--only", choices=["faces", "heads"], help="the models for faces, or those that find heads")
    adapting = parser.add_argument_group("with --data")
    adapting.add_argument("--gallery", type=Path, metavar="FILE", help="the gallery that will carry the result")
    add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.seed < 0 or not 0 < args.size <= 10 or args.jobs == 0:
        raise DepthidError("--seed must be at least 0, --size above 0 and at most 10, and --jobs at least 1.")
    (_adapt if args.data else _rebuild)(args)


def _rebuild(args: argparse.Namespace) -> None:
    load_head_model(args.head_model)  # a bad one fails here, and not in every worker
    training = TrainingRun(args.head_model, args.cache, args.seed, args.size, args.jobs)
    if args.only != "heads":
        _rebuild_faces(args, training)
    if args.only != "faces":
        train_heads(training).save(args.out)
        print(f"Wrote the head models to {args.out}")


def _rebuild_faces(args: argparse.Namespace, training: TrainingRun) -> None:
    trainer = IdentityTrainer(training, train_detector(training, train_shape(training)))
    models = trainer.models()
    models.save(args.out)
    print(f"Wrote models {models.fingerprint} to {args.out}")
    for name, ablated in trainer.ablations() if args.ablations else ():
        ablated.save(args.ablations / name)


def _adapt(args: argparse.Namespace) -> None:
    path, models = gallery_from(args), Models.load()
    read_gallery(path, None)  # a missing or damaged one fails before the long part
    result = adapt(models, read_folder(args.data, args.camera), args.rotation, args.seed)
    print(markdown(result.report))
    if not result.better:
        print(f"The shipped weighting does as well on these recordings, so {path} is unchanged.")
        return
    edit_gallery(path, models, lambda gallery: gallery.with_section(ADAPTATION, result.weighting))
    print(f"The adapted weighting is now part of {path}. Push it for your boards to use it.")
