"""Judges where the sensor is mounted, from a look at someone who stands where people will be."""

from collections.abc import Iterator

from depthid.finding import Finding, Severity
from depthid.service.monitor.blindness import COVERED, FROZEN, LEAST_VALID, WRONG_SIZE_SHARE
from depthid.service.monitor.sample import Position, SensorSample
from depthid.vision.face import WRONG_SIZE_ADVICE, Reason
from depthid.vision.nose_forest import FARTHEST

# docs/accuracy.md has the measurements behind the distance and the turn.
NEAR_M, FAR_M = 0.55, 1.1  # a Kinect reads nothing under 0.5 m
MOST_TURN, MOST_ROLL = 30.0, 20.0
EDGE = 0.15  # of the image: nearer to its edge than this, someone taller or shorter is cut off
FEW_VALID = 0.3
LEAST_FPS = 10.0
MOST = 0.5

_FLAW_ADVICE = {
    Reason.TOO_FAR: "Mount the sensor where people stop or pass within 1 m.",
    Reason.TOO_TURNED: "Mount the sensor where people look, at about the height of their faces.",
    Reason.TOO_COVERED: "Clear the view, and keep the whole face in the image and over 0.5 m away.",
    Reason.WRONG_SIZE: WRONG_SIZE_ADVICE,
}


def judge_placement(look: SensorSample) -> Iterator[Finding]:
    yield from _image(look)
    if look.mistake:
        yield Finding(Severity.MEND, "face", look.mistake)
    elif look.position:
        yield from _face(look, look.position)
    elif look.valid_pixels >= LEAST_VALID:
        advice = "Run this again while someone stands 0.6 to 1 m from the sensor and faces it."
        yield Finding(Severity.MEND, "face", f"None was found within {FARTHEST:g} m. {advice}")


def _image(look: SensorSample) -> Iterator[Finding]:
    rate = f" at {look.fps:g} a second" if look.fps else ""
    facts = f"{look.frames} frames{rate}; {look.valid_pixels:.0%} of the pixels have a depth."
    if look.valid_pixels < LEAST_VALID and not look.position:
        yield Finding(Severity.MEND, "image", f"{facts} {COVERED}")
    elif look.frozen:
        yield Finding(Severity.MEND, "image", f"{facts} {FROZEN}")
    elif look.valid_pixels < FEW_VALID:
        yield Finding(Severity.NOTE, "image", f"{facts} Sunlight, glass and things very near or far give none.")
    else:
        yield Finding(Severity.OK, "image", facts)
    if look.fps and look.fps < LEAST_FPS:
        yield Finding(Severity.NOTE, "image", "So few frames can miss a passer-by. Check the USB port and the load.")


def _face(look: SensorSample, position: Position) -> Iterator[Finding]:
    facts = f"Found in {look.frames_with_face} of {look.frames} frames, {position.distance_m:.2f} m away."
    wrong_size = look.flaws.get(Reason.WRONG_SIZE, 0) > WRONG_SIZE_SHARE * look.frames_with_face
    if wrong_size or sum(look.flaws.values()) > MOST * look.frames_with_face:
        flaw = Reason.WRONG_SIZE if wrong_size else max(look.flaws, key=look.flaws.__getitem__)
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
    if abs(position.yaw) > MOST_TURN:
        yield f"The face is seen {abs(position.yaw):.0f} degrees from the side. Move the sensor to where people look."
    if abs(position.pitch) > MOST_TURN:
        side, way = ("below", "higher") if position.pitch > 0 else ("above", "lower")
        yield f"The face is seen {abs(position.pitch):.0f} degrees from {side}. Mount the sensor {way}."
    if abs(position.roll) > MOST_ROLL:
        yield f"The face leans by {abs(position.roll):.0f} degrees. Level the sensor."
    if not EDGE < position.y < 1 - EDGE:
        edge, way = ("top", "up") if position.y <= EDGE else ("bottom", "down")
        yield f"The face is near the {edge} of the image. Tilt the sensor {way}."
    if not EDGE < position.x < 1 - EDGE:
        yield "The face is near a side of the image. Turn the sensor towards it."
