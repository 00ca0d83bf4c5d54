"""Stages 7 and 8 together: how well one probe matches each enrolled person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthid.identity.encode import Probe
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.weigh import adapted_weighting, score
from depthid.kernels.arrays import F32x1, I8x3

# Learned views share the probe's sensor and place, and give a stranger more tries. Both count as likeness, so whoever
# has learned views needs this much more for a name. They gain more than that from their own views; a look-alike less.
LEARNED_PENALTY = 1.5
# A face that scores this much against one member's enrolled views gains nothing from another's learned ones. So
# learning never settles which of two look-alikes it is, in favour of the one who happens to pass more often.
RIVAL_SCORE = 5.0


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
        self.members, self.thin, self._learned = roster.members, roster.thin, roster.learned
        self._code_index = CodeIndex(roster.codes, roster.starts)
        self._weighting = adapted_weighting(roster.adaptation) if roster.adaptation else models.weighting
        self._learned_index: tuple[Mapping[int, I8x3], CodeIndex] | None = None

    def match(self, probe: Probe) -> Match:
        scores = self.enrolled_scores(probe)
        if learned := self._learned.by_place:
            self._apply_learned(probe, scores, learned)
        return Match(scores)

    def enrolled_scores(self, probe: Probe) -> F32x1:
        return score(self._weighting, probe, self._code_index)

    def scores_against(self, probe: Probe, sets: Sequence[I8x3]) -> F32x1:
        """For each set of views' codes, as if it were a member's."""
        return score(self._weighting, probe, CodeIndex.of([list(codes) for codes in sets]))

    def _apply_learned(self, probe: Probe, scores: F32x1, learned: Mapping[int, I8x3]) -> None:
        rivals = np.flatnonzero(scores > RIVAL_SCORE)
        if len(rivals) > 1:
            return
        if self._learned_index is None or self._learned_index[0] is not learned:
            self._learned_index = learned, CodeIndex.of([list(codes) for codes in learned.values()])
        # These codes are at the size last seen already. Trying others too would give a stranger yet more chances.
        own = score(self._weighting, replace(probe, rescaled=()), self._learned_index[1], weighed=1)
        best = int(own.argmax())
        if (place := list(learned)[best]) in rivals or not len(rivals):
            # The penalty is no evidence of a stranger, so it leaves low scores alone.
            scores[place] = max(max(scores[place], own[best]) - LEARNED_PENALTY, min(scores[place], RIVAL_SCORE))
