"""The answer "that was NAME", right and mistaken, on real people."""

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.sighting import Sighting
from depthid.sensors.sources import open_clips
from depthid.service.history.review import ReviewBuffer
from depthid.service.rpc.messages import FetchReview, ListReview
from depthid.vision.face_detector import FaceDetector
from depthid_tools.remote.enrol import captured_views
from depthid_tools.remote.review import views_to_add
from tests.service.history.visits import visit


def test_a_mistaken_answer_is_refused_and_a_right_one_is_taken(shared, models):
    detector, review = FaceDetector(models.vision), ReviewBuffer(models, enabled=True)
    members, visits = [], []
    for folder in sorted((shared / "data/faces").glob("p*")):
        clips, collector = open_clips(folder), ViewCollector(models)
        collector.watch(clips[3:6])
        members.append(enrol(models, [], folder.name, collector.views()))
        for clip in (clips[1], clips[8]):
            for second, frame in enumerate(clip.frames()):
                faces = detector.search(frame)
                review.observe([Sighting(1, face, None, None, False, 0, None) for face in faces], second)
            review.visit_ended(ended := visit(tracks=(1,)))
            review.poll(10)
            if ended.id in [held.id for held in review.describe(ListReview()).visits]:
                visits.append((folder.name, views_to_add(captured_views(review.fetch(FetchReview(ended.id)), models))))

    def taken(member, views):
        try:
            return bool(enrol(models, [member], member.member.name, views))  # alone, so no rival helps the check
        except DepthidError:
            return False

    answers = [(member.member.name == name, taken(member, views)) for name, views in visits for member in members]
    assert (False, True) not in answers
    assert answers.count((True, True)) >= 20  # of 22
