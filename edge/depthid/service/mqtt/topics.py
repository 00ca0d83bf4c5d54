"""The names of a device's topics."""

import re

from depthid.errors import DepthidError

ROOT = "depthid"
DEFAULT_PREFIX = "homeassistant"  # of Home Assistant's discovery topics
ANY_DEVICE = "+"
ONLINE, OFFLINE = b"online", b"offline"
# `online` and who is in view are repeated this often, and expire unless they are. A subscriber that takes them
# from the broker just before they expire, and then waits as long again, is rid of them within 90 s.
HEARTBEAT_S = 15
LIFETIME_S = 45


def topic(device: str, *levels: str) -> str:
    return "/".join((ROOT, device, *levels))


def check_device(name: str) -> str:
    """Device names go into topics, file names and Home Assistant's ids, which allow no more than this."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise DepthidError(f"{name[:80]!r} cannot name a device. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    return name


def check_prefix(prefix: str) -> str:
    """Home Assistant's discovery prefix, without the slash that is easily typed after it."""
    levels = prefix.strip().rstrip("/")
    if not re.fullmatch(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,3}", levels) or levels.partition("/")[0] == ROOT:
        raise DepthidError(
            f'{prefix[:80]!r} cannot be a discovery_prefix. Give the one set in Home Assistant, such as "homeassistant"'
            f", without wildcards or spaces and outside {ROOT}/."
        )
    return levels
