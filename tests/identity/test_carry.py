from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.identity.carry import VerdictCarrier
from depthid.vision.face import Reason
from tests.service.sightings import ADA, BEN, seen

FACES = {
    "none": None,
    "ada": seen(1, ADA),
    "ben": seen(1, BEN),
    "stranger": seen(1, stranger=True),
    "like ada": replace(seen(2), best=ADA, confidence=0.9),
    "like ben": replace(seen(2), best=BEN, confidence=0.9),
    "like ben, from afar": replace(seen(2, reason=Reason.TOO_FAR), best=BEN, confidence=0.9),
    "like nobody": replace(seen(2), best=ADA),
    "look-alike": replace(seen(2, reason=Reason.LOOK_ALIKES), best=ADA, confidence=0.45),
    "turned": replace(seen(2, reason=Reason.TOO_TURNED), best=BEN),
}
NOT_AGAINST_ADA = {"none", "like ada", "turned"}


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(list(FACES)), st.sampled_from([False, False, True])), max_size=8))
def test_a_name_is_carried_exactly_while_nothing_has_spoken_against_it_since_the_face(steps):
    carrier, rightful = VerdictCarrier(), False
    for face, doubt in [("ada", False), *steps]:
        carrier.update(FACES[face], doubt=doubt)
        rightful = face == "ada" or (rightful and not doubt and face in NOT_AGAINST_ADA)
        assert bool(carrier.carried and carrier.carried.person == ADA) == (rightful and face != "ada")


@given(st.lists(st.sampled_from([face for face in FACES.values() if not (face and (face.person or face.stranger))])))
def test_no_likeness_short_of_a_verdict_earns_anything(faces):
    carrier = VerdictCarrier()
    for face in faces:
        carrier.update(face, doubt=False)
        assert carrier.verdict is None
