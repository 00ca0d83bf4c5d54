"""The sentences that open an evaluation: how well it works, what failed, and whether there were enough people."""

import math
from collections.abc import Mapping

from depthid_tools.harness.visits import Tally
from depthid_tools.reporting.metrics import TAIL, Rate, percent
from depthid_tools.reporting.report import Findings

RARE = 0.01
ENOUGH_PEOPLE = math.ceil(math.log(TAIL) / math.log(1 - RARE))  # to show that an error that none of them met is rare


def describe_visits(findings: Findings, tallies: Mapping[str, Tally]) -> None:
    """The sentences go before any others, since visits are what a household sees."""
    members = {label: tally for label, tally in tallies.items() if tally.named.total}
    works, failed = [], []
    if members:
        label, first = next(iter(members.items()))
        works.append(
            f'Members were named in {_share(first.ever_named)} of their visits in the test "{label}", and still had '
            f"their name at the end of {percent(first.named.value)}."
        )
        lowest = min(members, key=lambda label: members[label].ever_named.value)
        if lowest != label:
            works.append(f'The lowest share is {_share(members[lowest].ever_named)}, in "{lowest}".')
    wrong, played = (sum(getattr(tally.wrong, part) for tally in tallies.values()) for part in ("count", "total"))
    failed.append(f"{f'{wrong:,}' if wrong else 'None'} of the {played:,} visits showed a wrong name.")
    own = sum(tally.named.total for tally in members.values())
    if unnamed := own - sum(tally.ever_named.count for tally in members.values()):
        failed.append(f"In {unnamed:,} of {own:,} visits by members, they never got their own name.")
    if alarms := sum(tally.members_unknown.count for tally in members.values()):
        failed.append(f"In {alarms:,} of {own:,}, a member was announced as unknown.")
    findings.works[:0], findings.failed[:0] = works, failed
    label, largest = max(tallies.items(), key=lambda item: (item[1].wrong.people, item[1].wrong.high))
    findings.enough = _enough(
        largest.wrong,
        f'for other people, up to {percent(largest.wrong.high)} of visits could show a wrong name ("{label}")',
    )
    if small := sum(_is_small(tally.wrong) for tally in tallies.values()) * (not _is_small(largest.wrong)):
        findings.enough += f" {small} of the {len(tallies)} tests had too few people, so mind their intervals."


def describe_pairs(findings: Findings, rate: Rate, worst_person: str, worst: Rate) -> None:
    findings.works.append(f"From a single frame, the right person was closest in {_share(rate)} of the trials.")
    if worst.count < worst.total:
        findings.failed.append(f"Single frames failed most for {worst_person}: {_share(worst)} were right.")
    findings.enough = findings.enough or _enough(
        rate, f"for other people, as few as {percent(rate.low)} of single frames could be right"
    )


def _enough(rate: Rate, bound: str) -> str:
    people = f"{rate.people:,} {'person' if rate.people == 1 else 'people'}"
    if not _is_small(rate):
        return f"Yes, with {people}: {bound}."
    return (
        f"No. With {people}, this can show a common fault but cannot rule out a rare one: {bound}. "
        f"Showing that an error is under {RARE:.0%} takes about {round(ENOUGH_PEOPLE, -1)} people."
    )


def _is_small(rate: Rate) -> bool:
    return (rate.people or 0) < ENOUGH_PEOPLE


def _share(rate: Rate) -> str:
    return f"{percent(rate.value)} ({rate.count:,} of {rate.total:,})"
