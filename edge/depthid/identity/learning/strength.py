"""How strongly a person has matched of late, and what to do about it. Needs no numpy."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from statistics import median
from typing import Annotated

from msgspec import Meta, Struct

from depthid.identity.gallery.format import Day
from depthid.identity.gallery.manifest import Token

KEPT_MARGINS = 30  # visits
_RECENT, _LEAST_VISITS = 10, 3
_WEAK_MARGIN = 3.0  # visits differ by more than this, so at such a median many go unnamed
# A fall to this share of the earlier margin matters, unless what is left is still ample.
_WEAKENED_SHARE, _AMPLE_MARGIN = 0.5, 7.0
_LONG_AGO_DAYS = 30

Margin = Annotated[float, Meta(ge=-100, le=100)]  # log odds beyond those that a name needs


class Strength(StrEnum):
    """A word for a person's recent matches."""

    TOO_FEW = "too few visits"
    STRONG = "strong"
    WEAKENING = "weakening"
    WEAK = "weak"
    LAPSED = "not named lately"


_ENROL_AGAIN = "Enrol them again at this sensor."
ADVICE = {
    Strength.WEAKENING: f"Their matches are weaker than they were, as after growth or a new beard. {_ENROL_AGAIN}",
    Strength.WEAK: f"They are only just named, so some visits will get no name. {_ENROL_AGAIN}",
    Strength.LAPSED: f"They have not been named for {_LONG_AGO_DAYS} days. If they still pass here, enrol them again.",
}


class RecentMatches(Struct, frozen=True):
    """What one board says of one person's latest named visits."""

    person_id: Token
    visits: int  # that `margin` is the median of
    margin: Margin
    earlier_margin: Margin | None  # of the visits before those
    last_day: Day
    learned_views: int

    @classmethod
    def of(cls, person_id: str, margins: Sequence[float], last_day: int, learned_views: int) -> "RecentMatches":
        """`margins` has one for each visit, oldest first, and is not empty."""
        recent, earlier = margins[-_RECENT:], margins[:-_RECENT]
        before = round(median(earlier), 1) if len(earlier) >= _LEAST_VISITS else None
        return cls(person_id, len(recent), round(median(recent), 1), before, last_day, learned_views)

    def strength(self, today: date) -> Strength:
        if today.toordinal() - self.last_day > _LONG_AGO_DAYS:
            return Strength.LAPSED
        if self.visits < _LEAST_VISITS:
            return Strength.TOO_FEW
        if self.margin < _WEAK_MARGIN:
            return Strength.WEAK
        fallen = self.margin < min(_WEAKENED_SHARE * (self.earlier_margin or 0), _AMPLE_MARGIN)
        return Strength.WEAKENING if fallen else Strength.STRONG
