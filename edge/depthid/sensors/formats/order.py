"""The order of frames, clips and people by their names."""

import re


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2.png before 10.png. Decimals count as such, for frames named by their time."""
    parts = re.split(r"(\d+)(\.\d+)?", name.casefold())
    return [int(part) if place % 3 == 1 else part or "" for place, part in enumerate(parts)], name
