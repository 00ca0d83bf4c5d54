"""From a sensor or a recording to frames."""
