"""Judges where the sensor is mounted, from a sample of someone who stands where people will be."""

from collections.abc import Iterator

from depthid.finding import Finding, Severity
from depthid.service.monitor.blindness import COVERED, FROZEN, MIN_VALID_SHARE
from depthid.service.monitor.sample import Position, SensorSample
from depthid.vision.face import WRONG_SIZE_ADVICE, Reason
from depthid.vision.mistakes import WRONG_SIZE_SHARE
from depthid.vision.nose_forest import FARTHEST

# docs/accuracy.md has the measurements behind the distance and the turn.
NEAR_M, FAR_M = 0.55, 1.1  # a Kinect reads nothing under 0.5 m
MAX_TURN, MAX_ROLL = 30.0, 20.0
EDGE = 0.15  # of the image: nearer to its edge than this, someone taller or shorter is cut off
FEW_VALID = 0.3
MIN_FPS = 10.0
MAX_FLAWED_SHARE = 0.5

_FLAW_ADVICE = {
    Reason.TOO_FAR: "Mount the sensor where people stop or pass within 1 m.",
    Reason.TOO_TURNED: "Mount the sensor where people look, at about the height of their faces.",
    Reason.TOO_COVERED: "Clear the view, and keep the whole face in the image and over 0.5 m away.",
    Reason.WRONG_SIZE: WRONG_SIZE_ADVICE,
}


def judge_placement(sample: SensorSample) -> Iterator[Finding]:
    yield from _image(sample)
    if sample.mistake:
        yield Finding(Severity.MEND, "face", sample.mistake)
    elif sample.position:
        yield from _face(sample, sample.position)
    elif sample.valid_pixels >= MIN_VALID_SHARE:
        advice = "Run this again while someone stands 0.6 to 1 m from the sensor and faces it."
        yield Finding(Severity.MEND, "face", f"None was found within {FARTHEST:g} m. {advice}")


def _image(sample: SensorSample) -> Iterator[Finding]:
    rate = f" at {sample.fps:g} a second" if sample.fps else ""
    facts = f"{sample.frames} frames{rate}; {sample.valid_pixels:.0%} of the pixels have a depth."
    if sample.valid_pixels < MIN_VALID_SHARE and not sample.position:
        yield Finding(Severity.MEND, "image", f"{facts} {COVERED}")
    elif sample.frozen:
        yield Finding(Severity.MEND, "image", f"{facts} {FROZEN}")
    elif sample.valid_pixels < FEW_VALID:
        yield Finding(Severity.NOTE, "image", f"{facts} Sunlight, glass and things very near or far give none.")
    else:
        yield Finding(Severity.OK, "image", facts)
    if sample.fps and sample.fps < MIN_FPS:
        yield Finding(Severity.NOTE, "image", "So few frames can miss a passer-by. Check the USB port and the load.")


def _face(sample: SensorSample, position: Position) -> Iterator[Finding]:
    facts = f"Found in {sample.frames_with_face} of {sample.frames} frames, {position.distance_m:.2f} m away."
    wrong_size = sample.flaws.get(Reason.WRONG_SIZE, 0) > WRONG_SIZE_SHARE * sample.frames_with_face
    if wrong_size or sum(sample.flaws.values()) > MAX_FLAWED_SHARE * sample.frames_with_face:
        flaw = Reason.WRONG_SIZE if wrong_size else max(sample.flaws, key=sample.flaws.__getitem__)
        advice = next((advice for reason, advice in _FLAW_ADVICE.items() if reason == flaw), "")
        yield Finding(Severity.MEND, "face", f"{facts} Often it could not be named: {flaw}. {advice}".rstrip())
        return
    yield Finding(Severity.OK, "face", facts)
    notes = list(_improvements(position))
    for note in notes:
        yield Finding(Severity.NOTE, "placement", note)
    if not notes:
        yield Finding(Severity.OK, "placement", "The face is near enough, well in view, and turned to the sensor.")


def _improvements(position: Position) -> Iterator[str]:
    if position.distance_m > FAR_M:
        yield f"Beyond {FAR_M:g} m many visits end without a name. {_FLAW_ADVICE[Reason.TOO_FAR]}"
    if position.distance_m < NEAR_M:
        yield "Any nearer, and most sensors read nothing. Move the sensor back."
    if abs(position.yaw) > MAX_TURN:
        yield f"The face is seen {abs(position.yaw):.0f} degrees from the side. Move the sensor to where people look."
    if abs(position.pitch) > MAX_TURN:
        side, way = ("below", "higher") if position.pitch > 0 else ("above", "lower")
        yield f"The face is seen {abs(position.pitch):.0f} degrees from {side}. Mount the sensor {way}."
    if abs(position.roll) > MAX_ROLL:
        yield f"The face leans by {abs(position.roll):.0f} degrees. Level the sensor."
    if not EDGE < position.y < 1 - EDGE:
        edge, way = ("top", "up") if position.y <= EDGE else ("bottom", "down")
        yield f"The face is near the {edge} of the image. Tilt the sensor {way}."
    if not EDGE < position.x < 1 - EDGE:
        yield "The face is near a side of the image. Turn the sensor towards it."
