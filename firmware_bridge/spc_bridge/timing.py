"""Checks of timing that several drivers share."""

import math

from spc_hw.devices import TriggeredDmdSettings


def whole_microseconds(settings: TriggeredDmdSettings) -> None:
    """For a validator: refuse times that the controller would have to round."""
    for name in ("exposure_us", "dark_us"):
        if (value := getattr(settings, name)) != int(value):
            raise ValueError(f"{name} must be a whole number, such as {math.ceil(value)}")
