"""The names of a device's topics."""

import re

from depthid.errors import DepthidError

ROOT = "depthid"
ANY_DEVICE = "+"
ONLINE, OFFLINE = b"online", b"offline"


def topic(device: str, *levels: str) -> str:
    return "/".join((ROOT, device, *levels))


def check_device(name: str) -> str:
    """Device names go into topics, file names and Home Assistant's ids, which allow no more than this."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise DepthidError(f"{name[:80]!r} cannot name a device. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    return name
