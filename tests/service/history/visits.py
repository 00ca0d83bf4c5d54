"""Made-up visits."""

import random

from depthid.service.visit import Outcome, Visit

NOW = 1.8e9
_ids = random.Random(0)


def visit(member=None, *, end=NOW, closest=None, reason="too far", nearest_m=1.42, tracks=()):
    outcome = Outcome.NAMED if member else Outcome.UNSURE if reason else Outcome.STRANGER
    reason = None if member else reason
    return Visit(
        _ids.randbytes(16).hex(), end - 5, end, outcome, member, reason, nearest_m, closest, None, None, tracks
    )
