"""Learning over a series of recorded clips, in memory."""

from collections.abc import Sequence
from datetime import datetime

from depthid.identity.learning.anchor import EnrolledViews
from depthid.identity.learning.learner import Learner
from depthid.identity.learning.sample import NamedVisit, VisitSampler
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting

_FIRST_NOON = datetime(2000, 1, 1, 12).timestamp()
_HOUR_S = 3600.0


class ClipLearner:
    """Adds learned codes to a roster as the daemon would, if each clip were a separate visit.

    A clip counts as recorded a day after the last, unless the caller sets `day` before it.
    """

    def __init__(self, models: Models, roster: Roster, enrolled: EnrolledViews) -> None:
        self.learner, self._sampler = Learner(models, roster, enrolled), VisitSampler()
        self.day, self._clips, self._time = 0, 0, 0.0

    def observe(self, sightings: Sequence[Sighting], time: float) -> int:
        """Returns how many views were learned."""
        self._time = time
        return self._consider(self._sampler.observe(sightings, time))

    def end_clip(self) -> int:
        """Returns how many views were learned."""
        learned = self._consider(self._sampler.end())
        self.day, self._clips = self.day + 1, self._clips + 1
        return learned

    def _consider(self, visits: Sequence[NamedVisit]) -> int:
        hours = 24 * self.day + self._clips % 8  # so that the clips of one day lie apart
        return sum(self.learner.consider(visit, _FIRST_NOON + hours * _HOUR_S + self._time) for visit in visits)
