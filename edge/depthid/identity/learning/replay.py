"""Learning over a series of recorded clips, in memory."""

from collections.abc import Sequence

from depthid.identity.learning.learner import Learner
from depthid.identity.learning.sample import NamedVisit, VisitSampler
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting

_DAY_S = 86_400.0


class ClipLearner:
    """Adds learned codes to a roster as the daemon would, if each clip were recorded a day after the last."""

    def __init__(self, models: Models, roster: Roster) -> None:
        self.learner, self._sampler = Learner(models, roster), VisitSampler()
        self._day, self._time = 2, 0.0  # Windows has no dates for the first day of Unix time

    def observe(self, sightings: Sequence[Sighting], time: float) -> int:
        """Returns how many views were learned."""
        self._time = time
        return self._consider(self._sampler.observe(sightings, time))

    def end_clip(self) -> int:
        """Returns how many views were learned."""
        learned = self._consider(self._sampler.end())
        self._day += 1
        return learned

    def _consider(self, visits: Sequence[NamedVisit]) -> int:
        return sum(self.learner.consider(visit, self._day * _DAY_S + self._time) for visit in visits)
