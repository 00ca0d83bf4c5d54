"""What 0.1.0 itself enrolled and recorded from a Kinect still names its people. Real faces, so it is made afresh."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from depthid.cli.main import main
from depthid.identity.encode import Encoder
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.manifest import ADAPTATION
from depthid.identity.gallery.store import edit_gallery, read_gallery, read_roster
from depthid.identity.match import Matcher
from depthid.identity.migration.kinect_views import matching_codes
from depthid.identity.migration.view_scale import has_nominal_scale
from depthid.identity.people import Person, Roster
from depthid.sensors.disparity import FAKENECT_HEADER, USUAL, disparity_metres
from depthid.sensors.frame import Frame
from depthid.sensors.sources import open_clips
from depthid.vision.face_detector import FaceDetector
from depthid_tools.harness.visits import Tally, play, trace
from tests.conftest import ROOT
from tests.tools.evaluate.test_rerendered import SENSOR, heads

FIRST_RELEASE = "fb53c07"
KINECT = replace(SENSOR, camera=USUAL.camera)
PEOPLE = 5
RUN_EACH = "import json, sys; from depthid.cli.main import main; sys.exit(any(map(main, json.loads(sys.argv[1]))))"


def raw_images(meshes, place, rng):
    for mesh in meshes:
        nose = rng.normal(place, 0.004)
        window = KINECT.around(nose)
        millimetres = window.capture([mesh.moved(np.eye(3), nose)], rng).values
        raw = np.where(millimetres, np.rint(801.5 + (7.5 - 9000 / millimetres.clip(1)) / 0.02605), 2047)
        image = np.full(KINECT.shape, 2047, "<u2")
        image[round(240 - window.camera.cy) :, round(320 - window.camera.cx) :][: len(raw), : raw.shape[1]] = raw
        yield image


@pytest.fixture(scope="module")
def meshes(shared, models):
    """By person and pose."""
    people, detector = sorted((shared / "data/faces").glob("p*"))[:PEOPLE], FaceDetector(models.vision)
    return {each.name: [list(heads(clip, detector)) for clip in open_clips(each)[1:6]] for each in people}


@pytest.fixture(scope="module")
def old(tmp_path_factory, desk, meshes, shared):
    """A folder of galleries and recordings that the first release wrote."""
    folder, rng = tmp_path_factory.mktemp("first-release"), np.random.default_rng(0)
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    for name, poses in meshes.items():
        for number, pose in enumerate(poses[2:]):
            (clip := folder / "refilmed" / name / str(number)).mkdir(parents=True)
            for count, image in enumerate(raw_images(pose, [0.1, -0.06, 0.8], rng)):
                (clip / f"{count}.pgm").write_bytes(FAKENECT_HEADER + image.tobytes())
    for name in ("raw", "millimetres"):
        (folder / name).mkdir()
    for number, frame in enumerate(islice(open_clips(desk)[0].frames(), 0, 24, 2)):
        shutil.copy(frame.name, folder / "raw")
        Image.fromarray((frame.depth() * 1000).astype(np.uint16)).save(folder / f"millimetres/{number}.png")
    commands = [
        "gallery export refilmed --gallery refilmed.gallery",
        "record raw recorded",
        "record raw sideways --rotation 270",
        "enroll desk raw --gallery raw.gallery",
        "enroll desk recorded --gallery recorded.gallery",
        "enroll desk millimetres --camera kinect-v1 --gallery millimetres.gallery",
        "enroll desk millimetres --camera openni --gallery openni.gallery",
    ]
    run = [sys.executable, "-c", RUN_EACH, json.dumps([command.split() for command in commands])]
    subprocess.run(run, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder / "edge")}, check=True)
    return folder


@pytest.fixture(scope="module")
def later(desk, models):
    """Probes from frames that nobody was enrolled from."""
    detector, encoder = FaceDetector(models.vision), Encoder(models)
    return [encoder.encode(detector.search(frame)[0]) for frame in islice(open_clips(desk)[0].frames(), 88, None)]


def score(models, roster, probes):
    return np.mean([Matcher(models, roster).match(probe).scores[0] for probe in probes])


def fresh_views(models, source):
    detector, encoder = FaceDetector(models.vision), Encoder(models)
    return tuple(encoder.view(detector.search(frame)[0]) for frame in open_clips(source)[0].frames())


def test_real_faces_are_named_again_and_no_stranger_is(old, meshes, models):
    rng, metres, visits = np.random.default_rng(1), disparity_metres(USUAL), []
    for name, pose in ((name, pose) for name, poses in meshes.items() for pose in poses[:2]):
        images = raw_images([mesh for mesh in pose for _ in range(4)], [0, 0, 0.9], rng)
        visits.append((name, trace((Frame(raw, metres, USUAL.camera, n / 30) for n, raw in enumerate(images)), models)))

    def tally(roster):
        return Tally.of([play("", name, visit, Matcher(models, roster), member=True) for name, visit in visits])

    path = old / "refilmed.gallery"
    people = read_gallery(path, models).people
    frames = [each.single for _, visit in visits for _, observations in visit for each in observations]
    as_stored, at_true_size = (
        np.median([matcher.match(frame).scores.max() for frame in frames])
        for matcher in (Matcher(models, Roster.of(people)), Matcher(models, read_roster(path, models)))
    )
    assert as_stored < at_true_size - 2.5
    corrected = tally(read_roster(path, models))
    assert (corrected.ever_named.value, corrected.wrong.count) == (1, 0)
    for person in people:  # alone, so that the others are strangers
        alone = replace(Roster.of([person]), codes=np.array(matching_codes(models, person.views)))
        assert tally(alone).wrong.count == 0


@pytest.mark.parametrize("name", ["raw", "recorded"])
def test_the_real_kinects_gallery_matches_about_as_well_as_a_new_one(old, models, later, name):
    path = old / f"{name}.gallery"
    (person,) = read_gallery(path, models).people
    anew = score(models, Roster.of([Person(person.member, fresh_views(models, old / "raw"))]), later)
    assert score(models, Roster.of([person]), later) < 0.7 * anew
    assert score(models, read_roster(path, models), later) > 0.85 * anew


@pytest.mark.parametrize("name", ["millimetres", "openni"])
def test_views_that_never_went_through_the_raw_constants_are_left_alone(old, models, name):
    path = old / f"{name}.gallery"
    people = read_gallery(path, models).people
    assert people[0].views[0].sensor == "kinect-v1"
    np.testing.assert_array_equal(read_roster(path, models).codes, Roster.of(people).codes)


def test_a_mixed_gallery_is_corrected_once_and_stores_the_old_views_as_they_were(old, models, tmp_path):
    path = shutil.copy(old / "raw.gallery", tmp_path)
    stored, corrected = read_gallery(path, models).people[0], read_roster(path, models).codes
    assert edit_gallery(path, models, lambda gallery: gallery).revision == read_manifest(old / "raw.gallery").revision

    new = fresh_views(models, old / "recorded")[:3]
    assert not any(has_nominal_scale(replace(view, distance_m=1.1 * view.distance_m)) for view in new)
    mixed = Person(stored.member, stored.views + new)
    edit_gallery(path, models, lambda gallery: gallery.with_person(mixed).with_section(ADAPTATION, b"adapted"))
    roster = read_roster(path, models)
    np.testing.assert_array_equal(roster.codes, [*corrected, *(view.codes for view in new)])
    assert roster.adaptation == b"adapted"
    # A board that still runs 0.1.0 matches with the stored codes, which fit its frames.
    np.testing.assert_array_equal(Roster.of(read_gallery(path, None).people).codes, Roster.of([mixed]).codes)


def test_enrolling_knows_the_old_views_for_the_same_face(old, tmp_path, capsys):
    options = [str(old / "raw"), "--gallery", shutil.copy(old / "raw.gallery", tmp_path)]
    assert main(["enroll", "other", *options]) != 0
    assert 'already enrolled as "desk"' in capsys.readouterr().err
    assert main(["enroll", "desk", *options]) == 0


@pytest.mark.parametrize(("name", "rotation"), [("recorded", 0), ("sideways", 270)])
def test_an_old_recording_gives_what_the_raw_values_give(old, name, rotation):
    frame, raw = (next(open_clips(old / each)[0].frames()) for each in (name, "raw"))
    assert frame.camera == raw.turned(rotation).camera
    depth = raw.turned(rotation).depth()
    errors = abs(frame.depth() - depth)
    assert errors[depth > 0.61].max() < 1e-5
    assert errors.max() < 0.001  # nearer than that, two raw values can share a millimetre


def test_true_millimetres_beside_the_old_lens_keep_their_depth(old, tmp_path):
    for file in ("recorded/camera.toml", "millimetres/0.png"):
        shutil.copy(old / file, tmp_path)
    (frame,) = open_clips(tmp_path)[0].frames()
    assert frame.camera == USUAL.camera
    np.testing.assert_allclose(frame.depth(), frame.values / 1000, atol=1e-6)
