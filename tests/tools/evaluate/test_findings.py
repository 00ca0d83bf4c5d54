from dataclasses import replace

import numpy as np

from depthid_tools.evaluate.findings import describe_visits
from depthid_tools.harness.visits import Tally, VisitOutcome
from depthid_tools.reporting.report import Findings

NAMED = VisitOutcome("", "", True, 2, True, None, False, False, "named", np.zeros((0, 2), np.float32))


def tally(people, **changes):
    return Tally.of(replace(NAMED, person=str(number), **changes) for number in range(people))


def test_the_findings_give_the_weakest_test_each_kind_of_failure_and_the_tests_with_too_few_people():
    findings, lost = Findings(), tally(2, named_at=None, named_at_end=False, wrong=(0, "ada"), unknown=True)
    describe_visits(findings, {"home": tally(400), "beard": lost})
    assert findings.works[1] == 'The lowest share is 0% (0 of 2), in "beard".'
    assert [sentence.count("2 of") for sentence in findings.failed] == [1, 1, 1]
    assert findings.enough.startswith("Yes, with 400 people")
    assert "1 of the 2 tests had too few people" in findings.enough


def test_a_run_with_no_members_claims_nothing_about_naming_them():
    findings = Findings()
    describe_visits(findings, {"lingering": tally(20, member=False)})
    assert list(findings.paragraphs()) == ["What failed?", "Were there enough people to tell?"]
    assert findings.enough.startswith("No. With 20 people")
