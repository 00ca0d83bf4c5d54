"""Notices that frames arrive but can show nobody: a covered lens, a frozen stream, or a mistake in the settings."""

import itertools
import math
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future

import numpy as np

from depthid.kernels.arrays import U16x2
from depthid.kernels.kernel import Kernel
from depthid.sensors.frame import Frame
from depthid.service.timings import DEFAULT_TIMINGS, Timings
from depthid.vision.face import WRONG_SIZE_ADVICE, Face, Reason
from depthid.vision.face_detector import VisionModels
from depthid.vision.mistakes import CLEAR_FACE_SCORE, WRONG_SIZE_SHARE, Mistake, agreed, may_be_raw, try_mistakes

SAMPLE_FRAMES = (14, 15)  # between samples, in turn, so that no looped recording always shows them the same frame
STRIDE = 8  # between the rows and the columns of a sample
GAP_S = 5.0  # after such a gap in the frames the sensor may have been moved or changed
FIRST_TRIAL_DELAY_S = 0.4  # before the first trial, which a face that is found meanwhile makes needless
MIN_VALID_SHARE = 0.02
MOVED, MOVED_SHARE = 0.05, 0.005  # a change of depth above any sensor's noise, over a face's area at the far end
WORKING_FRAMES = 3  # with a sure face; after them a face on its side is someone lying down, and no mistake
WORKING_S = 24 * 3600.0
RIGHT_SIZE_SHARE = 0.2  # the problem stands from above WRONG_SIZE_SHARE until below this
SIZES_KEPT, MIN_SIZES = 150, 60
TRIALS_PER_MOVE = 4  # also at the start, since someone who has come up to the sensor may stand quite still
TRIALS_KEPT = 10  # so that two chance faces, days apart, do not agree
# The rest after a trial, in multiples of the processor time that it took: long once many have found nothing.
FIRST_REST, LATER_REST, FIRST_TRIALS = 10, 100, 60
YIELD_S = 0.002  # between searches, which hold the interpreter's lock, so that a frame waits for one at most

COVERED = (
    "Almost no pixel has a depth. Uncover and wipe the lens, keep it out of sunlight, "
    "and see that there is something between 0.5 and 4 m from it."
)
FROZEN = "The sensor sends the same frame again and again. Unplug it and plug it in again; check its power and cable."
WRONG_SIZE = f"Faces are found, but many cannot be named. {WRONG_SIZE_ADVICE}"


def thumbnail(frame: Frame) -> U16x2:
    return frame.values[::STRIDE, ::STRIDE].copy()


def valid_share(frame: Frame, sample: U16x2 | None = None) -> float:
    """The share of pixels that have a reading. `sample` is the frame's thumbnail, if that is at hand."""
    depths = frame.metres.take(thumbnail(frame) if sample is None else sample)
    return float(np.count_nonzero(depths) / depths.size)


def yield_to_frame_loop() -> None:
    time.sleep(YIELD_S)


class BlindnessDetector:
    """Samples two frames a second, and says why no face can be found. Its searches run on `executor`."""

    def __init__(
        self, models: VisionModels, rotation: int, executor: Executor, timings: Timings = DEFAULT_TIMINGS
    ) -> None:
        self._models, self._rotation, self._executor = models, rotation, executor
        self._blind_s = timings.blind_s
        self._intervals = itertools.cycle(SAMPLE_FRAMES)
        self._countdown = 0  # frames until the next sample
        self._last_frame = -math.inf
        self._reset(self._last_frame)

    def observe(self, frame: Frame, faces: Sequence[Face], now: float) -> None:
        if now - self._last_frame > GAP_S:
            self._reset(now)
        self._last_frame = now
        if faces:
            self._readings_at = now
            self._sizes.extend(bool(face.flaw) for face in faces if face.flaw in (None, Reason.WRONG_SIZE))
            if any(face.score >= CLEAR_FACE_SCORE and not face.flaw for face in faces):
                self._sure_faces.append(now)
        self._countdown -= 1
        if self._countdown <= 0:
            self._countdown = next(self._intervals)
            self._sample(frame, now)

    def problem(self, now: float) -> str | None:
        if now - self._last_frame > GAP_S:
            return None
        if self._sampled_at - self._readings_at >= self._blind_s:
            return COVERED
        if self._sampled_at - self._changed_at >= self._blind_s:
            return FROZEN
        if self._mistake and not (self._wrong_size and self._mistake.wrong_focal_length):
            return self._mistake.advice
        return WRONG_SIZE if self._wrong_size else None

    def _reset(self, now: float) -> None:
        self.valid_pixels: float | None = None
        self._thumbnail: U16x2 = np.zeros((0, 0), np.uint16)
        self._sampled_at = self._readings_at = self._changed_at = now
        self._next_trial = now + FIRST_TRIAL_DELAY_S
        self._sure_faces: deque[float] = deque(maxlen=WORKING_FRAMES)
        self._trial: Future[tuple[Mistake | None, float]] | None = None
        self._trials: deque[Mistake | None] = deque(maxlen=TRIALS_KEPT)
        self._trials_run, self._trials_due = 0, TRIALS_PER_MOVE
        self._sizes: deque[bool] = deque(maxlen=SIZES_KEPT)  # True for a wrong one
        self._wrong_size = False
        self._mistake: Mistake | None = None

    def _sample(self, frame: Frame, now: float) -> None:
        before, self._thumbnail = self._thumbnail, thumbnail(frame)
        self._sampled_at, self.valid_pixels = now, valid_share(frame, self._thumbnail)
        if self.valid_pixels >= MIN_VALID_SHARE:
            self._readings_at = now
        if not self.valid_pixels or before.tobytes() != self._thumbnail.tobytes():
            self._changed_at = now
        if len(self._sizes) >= MIN_SIZES:
            share = sum(self._sizes) / len(self._sizes)
            self._wrong_size = share > (RIGHT_SIZE_SHARE if self._wrong_size else WRONG_SIZE_SHARE)
        self._seek_mistake(frame, before, now)

    def _seek_mistake(self, frame: Frame, before: U16x2, now: float) -> None:
        self._collect_trial(now)
        sighted = len(self._sure_faces) == WORKING_FRAMES and now - self._sure_faces[0] < WORKING_S
        working = sighted and not self._wrong_size
        raw = working and may_be_raw(frame)  # raw values give faces too, but never the right names
        self._mistake = agreed(self._trials) or self._mistake  # it stands after the person has gone
        if working and not (raw and self._mistake == Mistake(raw_values=True)):
            self._mistake = None
            if not raw:
                self._trials.clear()
        if working and not raw:
            return
        if _moved(before, self._thumbnail):
            self._trials_due = TRIALS_PER_MOVE
        if self._trials_due and not self._trial and now >= self._next_trial and self.valid_pixels:
            self._trials_due -= 1
            self._trial = self._executor.submit(self._try, frame)

    def _collect_trial(self, now: float) -> None:
        if not (self._trial and self._trial.done()):
            return
        trial, self._trial = self._trial, None
        # What trips a search here trips the frame loop too, which reports it.
        mistake, cost_s = (None, 1.0) if trial.exception() else trial.result()
        self._trials.append(mistake)
        self._trials_run += 1
        self._next_trial = now + cost_s * (FIRST_REST if self._trials_run < FIRST_TRIALS else LATER_REST)

    def _try(self, frame: Frame) -> tuple[Mistake | None, float]:
        began = time.thread_time()
        return try_mistakes(self._models, frame, self._rotation, yield_to_frame_loop), time.thread_time() - began


def _moved(before: U16x2, after: U16x2) -> bool:
    return before.shape == after.shape and blocks_that_differ(before, after) > MOVED_SHARE * after.size


@Kernel
def blocks_that_differ(before: U16x2, after: U16x2) -> int:
    """By the values alone, as their unit is in doubt. Single samples flicker along edges, so 2 x 2 blocks count."""
    blocks = 0
    for row in range(1, after.shape[0]):
        for column in range(1, after.shape[1]):
            for k in range(4):
                old, new = before[row - k // 2, column - k % 2], after[row - k // 2, column - k % 2]
                if min(old, new) >= (1 - MOVED) * max(old, new):
                    break
            else:
                blocks += 1
    return blocks
