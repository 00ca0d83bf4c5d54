"""The demo's people as a household that learns, and visits made of their faces."""

from dataclasses import replace

from depthid.identity.encode import Encoder
from depthid.identity.learning.learner import Learner
from depthid.identity.learning.sample import NamedVisit
from depthid.identity.people import Member, Person, Roster
from depthid.vision.face_detector import FaceDetector

DAY = 86_400
START = 1_800_000_000
ADA, BEN = Member("aa", "ada"), Member("bb", "ben")


def enrolled(models, faces, member, step=slice(0, None, 2)):
    return Person(member, tuple(replace(Encoder(models).view(face), day=700_000) for face in faces[member.name][step]))


def learner_of(models, people, records=None, **options):
    """Returns the roster too."""
    roster, by_id = Roster.of(people), {person.member.id: person.views for person in people}
    return Learner(models, roster, by_id.__getitem__, records, **options), roster


def visit_of(faces, member=ADA, margin=7.0):
    """From frames that were not enrolled."""
    return NamedVisit(member, margin, tuple(faces[1::4]), 1.0)


def daily(learner, visits, first=0):
    return [learner.consider(visit, START + day * DAY) for day, visit in enumerate(visits, first)]


def grown(frames, percent):
    return [replace(frame, metres=frame.metres * (1 + percent / 100)) for frame in frames]


def found(models, frames):
    return [FaceDetector(models.vision).search(frame)[0] for frame in frames]
