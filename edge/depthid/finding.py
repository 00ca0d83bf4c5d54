"""The result of one of `depthid doctor`'s checks."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """Whether a check passed, passed with something worth knowing, or failed."""

    OK = "ok"
    NOTE = "note"
    MEND = "MEND"


@dataclass(frozen=True, slots=True)
class Finding:
    """What one check found and, unless all is well, what to do about it."""

    verdict: Severity
    subject: str
    text: str
