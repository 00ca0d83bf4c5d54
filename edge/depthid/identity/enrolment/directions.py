"""The five directions from which a face is enrolled. Needs no numpy."""

# In the order asked for. Left and right are the person's own.
DIRECTIONS = {
    "front": "look at the sensor",
    "left": "turn left, slowly",
    "right": "turn right, slowly",
    "up": "tilt your head up",
    "down": "tilt your head down",
}
YAW_DEGREES, PITCH_DEGREES = 15.0, 10.0  # from which a pose counts as turned


def direction_of(yaw: float, pitch: float) -> str:
    across, upward = yaw / YAW_DEGREES, pitch / PITCH_DEGREES
    if max(abs(across), abs(upward)) < 1:
        return "front"
    if abs(across) > abs(upward):
        return "left" if across > 0 else "right"  # the image's right is the left of someone facing the sensor
    return "up" if upward > 0 else "down"
