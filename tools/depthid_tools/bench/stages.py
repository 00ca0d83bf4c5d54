"""Each stage by itself, on one frame with one face."""

from collections.abc import Callable

from depthid.identity.decide import IdentityDecider
from depthid.identity.encode import Encoder
from depthid.identity.index import CodeIndex
from depthid.identity.match import Matcher
from depthid.identity.people import Roster
from depthid.identity.track import Tracker
from depthid.identity.weigh import score
from depthid.vision.change import ChangeDetector
from depthid.vision.crop import crop
from depthid.vision.describe import describe
from depthid.vision.face_detector import FaceDetector
from depthid.vision.height_map import height_map_of
from depthid.vision.pose_regressor import regress_poses
from depthid_tools.bench.fixtures import PEOPLE, BenchFixtures
from depthid_tools.bench.timing import allocated_mb, median_ms
from depthid_tools.reporting.report import Table

CALLS = 10  # for each repeat


def stage_times(fixtures: BenchFixtures) -> Table:
    models, vision, frame, face = fixtures.models, fixtures.models.vision, fixtures.footage.person[0], fixtures.face
    roster = Roster.of(fixtures.people())
    watch, detector, tracker = ChangeDetector(), FaceDetector(vision), Tracker(models)
    code_index, decider = CodeIndex(roster.codes, roster.starts), IdentityDecider(Matcher(models, roster))
    places, cloud = vision.forest.candidates(frame), crop(frame, face.pose)
    height_map, probe = height_map_of(face.surface, face.fitted), Encoder(models).encode(face)
    descriptors, qualities = describe(height_map)
    observations = [tracker.observe([face], 0.0) for _ in range(2)][-1]
    stages: dict[tuple[str, str], Callable[[], object]] = {
        ("Notice a change", "when idle"): lambda: watch.changed(frame),
        ("Detect: forest", "in a search"): lambda: vision.forest.candidates(frame),
        ("Detect: pose regressor", "in a search"): lambda: list(regress_poses(vision.pose_regressor, frame, places)),
        ("Crop", "per face"): lambda: crop(frame, face.pose),
        ("Register and resample", "per new face"): lambda: vision.shape.register(cloud, face.pose),
        ("Register and resample", "per tracked face"): lambda: vision.shape.register(cloud, face.pose, close=True),
        ("SHOT at the keypoints", "per face"): lambda: describe(height_map),
        ("Encode", "per face"): lambda: models.projection(descriptors, qualities),
        ("Vote: the cohort", "per face"): lambda: models.cohort.nearest(probe.codes),
        (f"Vote: {PEOPLE} people", "per face"): lambda: code_index.nearest(probe.codes),
        ("That vote and its weighing", "per face"): lambda: score(models.weighting, probe, code_index),
        ("Together: crop, register and verify", "per new face"): lambda: detector.examine(frame, face.pose),
        ("Together: describe, encode and fuse", "per tracked face"): lambda: tracker.observe([face], 0.0),
        ("Together: vote, weigh and decide", "per tracked face"): lambda: decider.decide(observations, 0.0),
    }
    rows = [
        (*label, median_ms(work, CALLS * fixtures.repeats), round(1000 * allocated_mb(work)[1]))
        for label, work in stages.items()
    ]
    return Table("Stages", ["Stage", "Runs", "ms", "Working memory, KB"], rows)
