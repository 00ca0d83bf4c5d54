"""Each stage by itself, on one frame with one face."""

from collections.abc import Callable

from depthid.identity.encode import Encoder
from depthid.identity.judge import Judge
from depthid.identity.match import Matcher
from depthid.identity.people import Roster
from depthid.identity.track import Tracker
from depthid.identity.vote import Ballot
from depthid.identity.weigh import score
from depthid.vision.aim import aim
from depthid.vision.change import ChangeWatch
from depthid.vision.crop import crop
from depthid.vision.describe import describe
from depthid.vision.finder import Finder
from depthid.vision.relief import relief_of
from depthid_tools.bench.rig import PEOPLE, Rig
from depthid_tools.bench.timing import allocated_mb, median_ms
from depthid_tools.evaluate.report import Table

CALLS = 10  # for each of the rig's repeats


def stage_times(rig: Rig) -> Table:
    models, vision, frame, face = rig.models, rig.models.vision, rig.footage.person[0], rig.face
    roster = Roster.of(rig.people())
    watch, finder, tracker = ChangeWatch(), Finder(vision), Tracker(models)
    ballot, judge = Ballot(roster.codes, roster.starts), Judge(Matcher(models, roster))
    places, cloud = vision.forest.candidates(frame), crop(frame, face.pose)
    relief, probe = relief_of(face.surface, face.fitted), Encoder(models).encode(face)
    descriptors, qualities = describe(relief)
    looks = [tracker.observe([face], 0.0) for _ in range(2)][-1]
    stages: dict[tuple[str, str], Callable[[], object]] = {
        ("Notice a change", "when idle"): lambda: watch.changed(frame),
        ("Detect: forest", "in a search"): lambda: vision.forest.candidates(frame),
        ("Detect: aim", "in a search"): lambda: aim(vision.aimer, frame, places),
        ("Crop", "per face"): lambda: crop(frame, face.pose),
        ("Register and resample", "per new face"): lambda: vision.shape.register(cloud, face.pose),
        ("Register and resample", "per tracked face"): lambda: vision.shape.register(cloud, face.pose, close=True),
        ("SHOT at the keypoints", "per face"): lambda: describe(relief),
        ("Encode", "per face"): lambda: models.projection(descriptors, qualities[:, 0]),
        ("Vote: the crowd", "per face"): lambda: models.crowd.nearest(probe.codes),
        (f"Vote: {PEOPLE} people", "per face"): lambda: ballot.nearest(probe.codes),
        ("That vote and its weighing", "per face"): lambda: score(models.weighting, probe, ballot),
        ("Together: crop, register and verify", "per tracked face"): lambda: finder.examine(
            frame, face.pose, close=True
        ),
        ("Together: describe, encode and fuse", "per tracked face"): lambda: tracker.observe([face], 0.0),
        ("Together: vote, weigh and decide", "per tracked face"): lambda: judge.decide(looks, 0.0),
    }
    rows = [
        (*label, median_ms(work, CALLS * rig.repeats), round(1000 * allocated_mb(work)[1]))
        for label, work in stages.items()
    ]
    return Table("Stages", ["Stage", "Runs", "ms", "Working memory, KB"], rows)
