from types import SimpleNamespace

import numpy as np

from depthid_tools.evaluate.left_out import left_out_test
from depthid_tools.evaluate.pairs import PairResults
from depthid_tools.harness.subjects import Subject
from depthid_tools.harness.variant import SHIPPED, Variant

PEOPLE = list("abcd")
SUBJECTS = [Subject(name) for name in PEOPLE]


def pairs_of(scores):
    """One frame of each person."""
    stills = [SimpleNamespace(clip=SimpleNamespace(person=name)) for name in PEOPLE]
    return PairResults(PEOPLE, stills, np.full(4, "enrol"), np.array(scores, np.float32), np.argmax(scores, 1))


def test_a_threshold_knows_nothing_of_the_people_it_is_tried_on():
    scores = 10 * np.eye(4)
    scores[0, 1], scores[3, 3] = 7, 5  # a looks like b, and d's own score is below that
    result = left_out_test({SHIPPED: SUBJECTS}, {SHIPPED: pairs_of(scores)})
    assert (result.strangers_accepted.count, result.strangers_accepted.total) == (1, 8)  # when c and d choose
    assert (result.accepted.count, result.accepted.total) == (7, 8)  # d fails when a and b choose


def test_models_that_suit_only_those_who_choose_them_are_found_out():
    variants = {SHIPPED: pairs_of(np.diag([9, 9, -1, -1])), Variant("other"): pairs_of(np.diag([-1, -1, 9, 9]))}
    result = left_out_test(dict.fromkeys(variants, SUBJECTS), variants)
    assert result.chosen == {"complete": 3, "other": 1}
    assert (result.accepted.count, result.pairs.count, result.worst_person) == (2, 2, 0)
