"""Finds the driver of a live sensor by its name. Each is an entry point, depthid's own as much as a plug-in's."""

import re
from functools import cache
from typing import TYPE_CHECKING

from depthid.errors import DepthidError
from depthid.sensors.calibration import Calibration
from depthid.sensors.live import LiveSensor

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

GROUP = "depthid.sensors"


def sensor_names() -> list[str]:
    return sorted(_drivers().names)


def names_a_sensor(source: str) -> bool:
    name = source.partition(":")[0]
    return bool(re.fullmatch(r"[\w-]+", name)) and name in _drivers().names


def open_sensor(source: str, profile: Calibration | None) -> LiveSensor:
    """Imports this sensor's driver alone, so that a broken plug-in harms no other source."""
    name = source.partition(":")[0]
    driver, *rivals = _drivers().select(name=name)
    if rivals:
        claims = " and ".join(sorted(each.value for each in (driver, *rivals)))
        raise DepthidError(f"{claims} both drive a sensor called {name}. Uninstall the plug-in that you do not want.")
    try:
        sensor = driver.load()(source, profile)
    except DepthidError:
        raise
    except Exception as error:  # a plug-in may raise anything
        raise DepthidError(f"the driver of {name} ({driver.value}) failed: {error!r}. Reinstall it.") from error
    if not (isinstance(sensor, LiveSensor) and sensor.live):
        raise DepthidError(
            f"the driver of {name} ({driver.value}) gave no sensor. One has name, live = True, problems and frames()."
        )
    return sensor


@cache
def _drivers() -> "EntryPoints":
    from importlib.metadata import entry_points  # reading files has no need of it

    return entry_points(group=GROUP)
