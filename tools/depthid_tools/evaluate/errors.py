"""The worst errors, as pictures of the frames that caused them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from depthid.sensors.frame import Frame
from depthid_tools.evaluate.found import Noses, is_found
from depthid_tools.evaluate.pairs import PairResults
from depthid_tools.harness.subjects import Still
from depthid_tools.harness.visits import VisitOutcome
from depthid_tools.reporting.metrics import NO_ANSWER
from depthid_tools.reporting.report import Pictures
from depthid_tools.reporting.shading import lit, smoothed

MOST_PICTURES = 24
PICTURE_PX = 160
HALF_SIDE_M = 0.13
WRONG_NAME = "wrong name"


@dataclass(frozen=True)
class ErrorCase:
    """A frame that went wrong, and a caption that says how."""

    still: Still
    text: str


def worst_errors(
    stills: Sequence[Still], noses: Noses, pairs: PairResults, outcomes: Sequence[VisitOutcome]
) -> list[ErrorCase]:
    """The worst of each kind first, so that a common kind cannot hide a grave one."""
    kinds = (_wrong_names(stills, outcomes), _mix_ups(pairs), _misses(stills, noses), _unnamed(stills, outcomes))
    return [error for row in zip_longest(*kinds) for error in row if error][:MOST_PICTURES]


def ending_of(outcome: VisitOutcome) -> str:
    """The state of the visit's last frame, in words that tell a wrong name from the right one."""
    return WRONG_NAME if outcome.ending == "named" and not outcome.named_at_end else outcome.ending


def pictures_of(errors: Sequence[ErrorCase], rotation: int) -> Pictures:
    pictures = []
    for error in errors:
        still, clip = error.still, error.still.clip
        frame = next(islice(clip.source.frames(), still.number, None)).turned(rotation)
        caption = f"{clip.person}, {clip.condition}, frame {still.number}: {error.text}"
        pictures.append((caption, _picture(frame, still)))
    return Pictures("The frames, centred on the reported nose", pictures)


def _wrong_names(stills: Sequence[Still], outcomes: Sequence[VisitOutcome]) -> list[ErrorCase]:
    frames = {(still.clip.source.name, still.number): still for still in stills}
    counts = Counter((outcome.clip, *outcome.wrong) for outcome in outcomes if outcome.wrong)
    return [
        ErrorCase(frames[clip, number], f"wrongly named {name} in {count} of the households")
        for (clip, number, name), count in counts.most_common()
    ]


def _unnamed(stills: Sequence[Still], outcomes: Sequence[VisitOutcome]) -> list[ErrorCase]:
    last = {still.clip.source.name: still for still in stills}
    failed = [outcome for outcome in outcomes if outcome.member and not outcome.named_at_end]
    endings = {outcome.clip: ending_of(outcome) for outcome in failed}
    return [
        ErrorCase(last[clip], f'visit ends "{endings[clip]}" in {count} of their households')
        for clip, count in Counter(outcome.clip for outcome in failed).most_common()
    ]


def _mix_ups(pairs: PairResults) -> list[ErrorCase]:
    rows: dict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(~pairs.right & (pairs.answers != NO_ANSWER)).tolist():
        rows[id(pairs.stills[row])].append(row)
    errors = []
    for wrong in sorted(rows.values(), key=len, reverse=True):
        other = pairs.people[int(np.bincount(pairs.answers[wrong]).argmax())]
        errors.append(ErrorCase(pairs.stills[wrong[0]], f"closest to {other}; wrong in {len(wrong)} of the galleries"))
    return errors


def _misses(stills: Sequence[Still], noses: Noses) -> list[ErrorCase]:
    missed = (still for still in stills if not is_found(still, noses))
    return [ErrorCase(still, "nose in the wrong place" if still.pose else "no face found") for still in missed]


def _picture(frame: Frame, still: Still) -> NDArray[np.uint8]:
    depth, camera = frame.depth(), frame.camera
    shade = lit(smoothed(depth), np.maximum(depth, 0.1) / camera.fx) * (depth > 0)
    image = Image.fromarray((255 * shade).astype(np.uint8))
    if still.pose:
        x, y, z = still.pose.nose
        column, row, half = camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z, camera.fx * HALF_SIDE_M / z
        image = image.crop((column - half, row - half, column + half, row + half))
    image.thumbnail((PICTURE_PX, PICTURE_PX))
    return np.asarray(image)
