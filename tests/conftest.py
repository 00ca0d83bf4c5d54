import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import depthid.cli  # noqa: F401  (turns onnxruntime's telemetry and numpy's threads off before any test imports them)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and peers beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real recordings in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def desk(shared, tmp_path_factory):
    """A real fakenect recording."""
    import tarfile

    folder = tmp_path_factory.mktemp("desk")
    with tarfile.open(shared / "data/desk.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "desk"


@pytest.fixture(scope="session")
def demo():
    """Simulated clips: `people/<name>/` to enrol from, `stranger/`, and `visit/`, where they come and go."""
    return ROOT / "demo"


@pytest.fixture(scope="session")
def models():
    from depthid.identity.models import Models

    return Models.load()


@pytest.fixture(scope="session")
def frames(demo):
    """The frames that each simulated person of the demo is enrolled from, and the stranger's."""
    from depthid.sensors.sources import open_clips

    folders = [*sorted((demo / "people").iterdir()), demo / "stranger"]
    return {folder.name: list(open_clips(folder)[0].frames()) for folder in folders}


@pytest.fixture(scope="session")
def faces(models, frames):
    from depthid.vision.face_detector import FaceDetector

    return {name: [FaceDetector(models.vision).search(frame)[0] for frame in own] for name, own in frames.items()}


@pytest.fixture(scope="session")
def head_model(shared):
    from depthid_tools.datasets.simulator.head_model import load_head_model

    return load_head_model(shared / "data/head-model/ict_facekit.npz")


@pytest.fixture(scope="session")
def cases(shared, tmp_path_factory):
    """Small inputs, made from the real frames, that each stand for a kind of fault."""
    folder = tmp_path_factory.mktemp("cases")
    subprocess.run([sys.executable, shared / "cases/make-cases", folder], check=True)
    return folder
