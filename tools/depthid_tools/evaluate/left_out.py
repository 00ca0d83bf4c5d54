"""Chooses the models and thresholds on half of the people, measures them on the other half, and rotates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from depthid.identity.encode import Probe
from depthid.identity.match import Match, Matcher
from depthid.identity.verdict import NAMING_ODDS
from depthid_tools.evaluate.household import SIZES, draw_households
from depthid_tools.evaluate.pairs import ONE_STRANGER_IN, PairResults
from depthid_tools.harness.subjects import Subject, roster_of
from depthid_tools.harness.variant import Variant, models_of
from depthid_tools.harness.visits import Tally, VisitOutcome, play
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Figures, Report, Share, all_expected, none_expected

LEAST_PEOPLE, _MOST_PEOPLE = 4, 12
MARGIN = 5.0  # of the threshold for a name, over the best visit of any stranger among those who choose it
_DRAWS = 4  # households of each size, in each rotation


@dataclass(frozen=True)
class LeftOut:
    """The results of all rotations, on the people who had no say in them."""

    pairs: Rate
    worst_person: float
    accepted: Rate
    strangers_accepted: Rate
    visits: Tally
    chosen: dict[str, int]  # how often each variant was


class _StricterMatcher(Matcher):
    """Lowers every score, which raises the threshold by as much."""

    def __init__(self, members: Sequence[Subject], variant: Variant, by: float) -> None:
        super().__init__(models_of(variant), roster_of({one.name: one.household_views for one in members}))
        self._by = np.float32(by)

    def match(self, probe: Probe) -> Match:
        return Match(super().match(probe).scores - self._by)


def left_out_test(observed: Mapping[Variant, Sequence[Subject]], pairs: Mapping[Variant, PairResults]) -> LeftOut:
    """Of several variants, each rotation takes the one that accepts most frames of those who choose."""
    people = np.arange(min(len(next(iter(observed.values()))), _MOST_PEOPLE))
    peaks = {variant: _stranger_peaks(subjects[: len(people)], variant) for variant, subjects in observed.items()}
    frames, strangers, chosen = [], [], Counter[str]()
    outcomes: list[VisitOutcome] = []
    for turn in people:
        left_out, choosing = np.split(np.roll(people, -turn), [len(people) // 2])
        variant = max(pairs, key=lambda each: pairs[each].accepted(choosing).count)
        chosen[variant.name] += 1
        results, threshold = pairs[variant], pairs[variant].threshold(choosing)
        rows = np.isin(results.truth, left_out)
        frames.append((results.truth[rows], results.right[rows], results.own_scores[rows] > threshold))
        owners, scores = results.impostors(left_out)
        strangers.append((owners, scores > threshold))
        by = peaks[variant][np.ix_(choosing, choosing)].max() + MARGIN - NAMING_ODDS
        outcomes += _visits([observed[variant][person] for person in left_out], variant, by)
    truth, right, accepted = map(np.concatenate, zip(*frames, strict=True))
    owners, passed = map(np.concatenate, zip(*strangers, strict=True))
    worst = min(float(right[truth == person].mean()) for person in np.unique(truth))
    rates = Rate.over_people(accepted, truth), Rate.over_people(passed, owners)
    return LeftOut(Rate.over_people(right, truth), worst, *rates, Tally.of(outcomes), dict(chosen))


def add_left_out(
    report: Report, observed: Mapping[Variant, Sequence[Subject]], pairs: Mapping[Variant, PairResults]
) -> None:
    report.results["left_out"] = result = left_out_test(observed, pairs)
    text = (
        "Half of the people choose the thresholds, and the other half are measured. Then the halves move on by one "
        f"person, until all have had their turn. A name needs {MARGIN:g} more than any stranger among the choosers had."
    )
    if len(observed) > 1:
        text += f" They also choose the models: {', '.join(f'{k} ({n} times)' for k, n in result.chosen.items())}."
    figures: dict[str, Cell] = {
        "Pairs": all_expected(result.pairs),
        "Worst person": Share(result.worst_person),
        f"Members' frames accepted at 1 in {ONE_STRANGER_IN:,}": result.accepted,
        "Strangers' frames accepted": result.strangers_accepted,
        "Members named at the end": all_expected(result.visits.named),
        "Wrong names": none_expected(result.visits.wrong),
    }
    report.add("People left out", text, Figures(figures))


def _stranger_peaks(subjects: Sequence[Subject], variant: Variant) -> NDArray[np.float64]:
    """For each member and stranger, the highest log odds in any frame of any visit."""
    confidence = np.zeros((len(subjects), len(subjects)))
    for row, member in enumerate(subjects):
        matcher = _StricterMatcher([member], variant, 0)
        for column, stranger in enumerate(subjects):
            for _, trace in stranger.visits if row != column else ():
                claims = play("", stranger.name, trace, matcher, member=False).claims
                confidence[row, column] = claims[:, 0].max(initial=confidence[row, column])
    return np.asarray(logit(confidence.clip(1e-7, 1 - 1e-7)))


def _visits(subjects: Sequence[Subject], variant: Variant, by: float) -> list[VisitOutcome]:
    by_name, outcomes = {subject.name: subject for subject in subjects}, []
    for size in sorted({min(size, len(subjects)) for size in SIZES}):
        for members in draw_households(list(by_name), size, _DRAWS):
            matcher = _StricterMatcher([by_name[name] for name in members], variant, by)
            visits = ((subject.name, trace) for subject in subjects for _, trace in subject.visits)
            outcomes += [play("", name, trace, matcher, member=name in members) for name, trace in visits]
    return outcomes
