"""Stages 7 and 8 together: how well one probe matches each enrolled person."""

from dataclasses import dataclass

import numpy as np

from depthid.identity.encode import Probe
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.weigh import adapted_weighting, score
from depthid.kernels.arrays import F32x1

# Learned views share the probe's sensor and place, and give a stranger more tries. Both count as likeness.
LEARNED_PENALTY = 4.0
_LEAST_ENROLLED = -6.0  # a face less like the enrolled views than this is not compared with the learned ones
_RIVAL_SCORE = 5.0  # if a second member scores this much, learned views must not settle which of the two it is


@dataclass(frozen=True, slots=True)
class Match:
    """One probe's scores."""

    scores: F32x1  # for each member, the log likelihood ratio against a stranger

    @property
    def best(self) -> int | None:
        return int(self.scores.argmax()) if len(self.scores) else None


class Matcher:
    """Scores probes against the people of one roster.

    Learned views can only raise the score of the member whom the enrolled views already put first.
    """

    def __init__(self, models: Models, roster: Roster) -> None:
        self.members, self.thin, self._learned = roster.members, roster.thin, roster.learned
        self._code_index = CodeIndex(roster.codes, roster.starts)
        self._weighting = adapted_weighting(roster.adaptation) if roster.adaptation else models.weighting

    def match(self, probe: Probe) -> Match:
        scores = score(self._weighting, probe, self._code_index)
        if self._learned:
            self._raise_best(probe, scores)
        return Match(scores)

    def _raise_best(self, probe: Probe, scores: F32x1) -> None:
        best = int(scores.argmax())
        codes = self._learned.get(self.members[best].id)
        if codes is None or scores[best] < _LEAST_ENROLLED or np.count_nonzero(scores > _RIVAL_SCORE) > 1:
            return
        learned = score(self._weighting, probe, CodeIndex(codes, np.array([0, len(codes)], np.int32)))[0]
        scores[best] = max(scores[best], learned - LEARNED_PENALTY)
