"""Stages 7 and 8 together: how well one probe matches each enrolled person."""

from dataclasses import dataclass

from depthid.identity.encode import Probe
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.weigh import adapted_weighting, score
from depthid.kernels.arrays import F32x1


@dataclass(frozen=True, slots=True)
class Match:
    """One probe's scores."""

    scores: F32x1  # for each member, the log likelihood ratio against a stranger

    @property
    def best(self) -> int | None:
        return int(self.scores.argmax()) if len(self.scores) else None


class Matcher:
    """Scores probes against the people of one roster."""

    def __init__(self, models: Models, roster: Roster) -> None:
        self.members, self.thin = roster.members, roster.thin
        self._code_index = CodeIndex(roster.codes, roster.starts)
        self._weighting = adapted_weighting(roster.adaptation) if roster.adaptation else models.weighting

    def match(self, probe: Probe) -> Match:
        return Match(score(self._weighting, probe, self._code_index))
