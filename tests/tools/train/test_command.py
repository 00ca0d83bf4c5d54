import json
import shutil
from dataclasses import replace

import numpy as np

from depthid.cli.main import main
from depthid.identity.encode import Encoder
from depthid.identity.gallery.store import read_roster
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Member, Person, Roster
from depthid.vision.face_detector import FaceDetector
from depthid_tools.train import cli
from depthid_tools.train.adapt import adapt


def test_a_small_training_run_gives_models_that_tell_people_apart(shared, frames, tmp_path, monkeypatch):
    options = ["--size", "0.02", "--jobs", "1", "--out", str(tmp_path / "models"), "--cache", str(tmp_path / "cache")]
    assert main(["train", "--head-model", str(shared / "data/head-model/ict_facekit.npz"), *options]) == 0
    models, shipped = Models.load(tmp_path / "models"), FaceDetector(Models.load().vision)
    detector, encoder = FaceDetector(models.vision), Encoder(models)
    monkeypatch.setattr("depthid.vision.face_detector.LEAST_SCORE", -np.inf)  # so small a verifier is unsure
    faces = [[detector.examine(frame, shipped.search(frame)[0].pose) for frame in own[:6:5]] for own in frames.values()]
    people = [Person(Member(str(n), str(n)), (encoder.view(own[0]),)) for n, own in enumerate(faces)]
    assert [Matcher(models, Roster.of(people)).match(encoder.encode(own[1])).best for own in faces] == [0, 1, 2, 3]
    gaps = [
        np.linalg.norm(models.vision.forest.candidates(frame)[0] - shipped.search(frame)[0].pose.nose)
        for own in frames.values()
        for frame in own
    ]
    assert np.median(gaps) < 0.03  # a forest from so few scenes takes some chins for noses


def test_the_shipped_models_fit_in_five_megabytes(demo):
    assert sum(path.stat().st_size for path in (demo.parent / "models").iterdir()) < 5_000_000


def test_an_adapted_weighting_travels_in_the_gallery_and_names_no_stranger(
    shared, models, tmp_path, capsys, monkeypatch
):
    # The shipped weighting does as well on these people, so the adapted one would not be stored.
    monkeypatch.setattr(cli, "adapt", lambda *arguments: replace(adapt(*arguments), better=True))
    gallery, real = tmp_path / "home.gallery", shared / "data/faces"
    for person in ("p01", "p02", "p06", "p07", "p09"):
        shutil.copytree(real / person, tmp_path / "people" / person, copy_function=shutil.copyfile)
    shutil.copyfile(real / "camera.toml", tmp_path / "camera.toml")
    assert main(["gallery", "export", str(tmp_path / "people"), "--gallery", str(gallery)]) == 0
    assert main(["train", "--data", str(tmp_path / "people"), "--gallery", str(gallery)]) == 0
    assert "Before" in capsys.readouterr().out
    assert read_roster(gallery, models).adaptation not in (None, models.weighting.onnx)

    clips = [str(real / person) for person in ("p01", "p03", "p04", "p05", "p08", "p10", "p11")]
    assert main(["identify", *clips, "--gallery", str(gallery), "--json"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    named = {(line["frame"].split("/")[-3], f["person"]) for line in lines for f in line["faces"] if f["person"]}
    assert named == {("p01", "p01")}


def test_adapting_to_one_person_is_refused(demo, tmp_path, capsys):
    gallery = tmp_path / "home.gallery"
    shutil.copytree(demo / "people/ada", tmp_path / "people/ada")
    assert main(["gallery", "export", str(tmp_path / "people"), "--gallery", str(gallery)]) == 0
    before = gallery.read_bytes()
    assert main(["train", "--data", str(tmp_path / "people"), "--gallery", str(gallery)]) == 1
    assert "at least two people" in capsys.readouterr().err
    assert gallery.read_bytes() == before
