"""Stages 4 to 9: from faces that have been found to who they are."""

from collections.abc import Sequence

from depthid.identity.decide import IdentityDecider
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting
from depthid.identity.track import Tracker
from depthid.vision.face import Face


class Recogniser:
    def __init__(self, models: Models, roster: Roster, *, skip_best: bool = False) -> None:
        self._models, self._tracker, self._skip_best = models, Tracker(models), skip_best
        self.use(roster)

    def recognise(self, faces: Sequence[Face], time: float) -> list[Sighting]:
        return self._decider.decide(self._tracker.observe(faces, time), time)

    def use(self, roster: Roster) -> None:
        """Every name is earned again from the new roster, and from fresh frames."""
        self._tracker.forget_surfaces()
        self._decider = IdentityDecider(Matcher(self._models, roster), skip_best=self._skip_best)

    def reset(self) -> None:
        self._tracker.reset()
