import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.identity.learning.sample import VisitSampler
from tests.service.sightings import ADA, BEN, seen

FRAMES = {
    "a": [seen(1, ADA)],
    "b": [seen(1, BEN)],
    "?": [seen(1)],
    "s": [seen(1, stranger=True)],
    "2": [seen(1, ADA), seen(2)],
    "o": [seen(2)],
    ".": [],
}


def sampled(script, people=0):
    """One letter for each tenth of a second."""
    sampler = VisitSampler()
    visits = [v for n, letter in enumerate(script) for v in sampler.observe(FRAMES[letter], n / 10, people)]
    return [(visit.member.name, len(visit.faces)) for visit in visits + sampler.end()]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("??aaaa??", [("ada", 4)]),
        ("aaaa?aaaa", [("ada", 4)]),  # only one unbroken run
        ("a?aaaa", [("ada", 4)]),
        ("a" * 1000, [("ada", 8)]),
        ("aaaa" + "." * 11 + "aaa", [("ada", 4), ("ada", 3)]),
        ("aaaa2aa", [("ada", 0)]),
        ("aaaa..o", [("ada", 0)]),
        ("o..aaaa", [("ada", 0)]),
        ("o" + "." * 40 + "aaaa", [("ada", 4)]),
        ("aaaa?bbbb", []),
        ("aaaa?sss", []),
        ("???sss", []),
    ],
)
def test_which_faces_a_track_gives(script, expected):
    assert sampled(script) == expected


def test_someone_whose_face_is_not_seen_is_company_too():
    assert sampled("aaaa", people=2) == [("ada", 0)]


@given(st.text("ab?s.", max_size=60))
def test_no_more_faces_than_named_frames_and_never_more_than_eight(script):
    visits = sampled(script)
    assert all(count <= 8 for _, count in visits)
    for name in ("ada", "ben"):
        assert sum(count for who, count in visits if who == name) <= script.count(name[0])
