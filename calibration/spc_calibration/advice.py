"""Rig file keys that leave little to correct, and average until the noise hardly shows."""

import math

import numpy as np

from spc_calibration.probe import Probe
from spc_calibration.response import ResponseTests
from spc_calibration.timing import Step
from spc_hw.calibration import Response, Setup

_GOOD_NOISE = 3e-4
_LONGEST_WINDOW_US = 1000
_RANGES_V = (0.1, 0.2, 0.5, 1, 2, 5, 10)
_SLACK = 0.25
"""A timing this close to the best stays, as each change of it needs another calibration."""


def advise(probe: Probe, tests: ResponseTests, step: Step | None) -> dict[str, object]:
    setup, steady = probe.setup, tests.steady
    advice: dict[str, object] = {
        "detector.white_v": round(steady.dark_v + tests.response.swing_v, 4)
    }
    if "range_v" in type(probe.settings.detector).model_fields:
        peak_v = max(np.abs(steady.readings_v).max(), abs(steady.dark_v))
        advice["detector.range_v"] = next((r for r in _RANGES_V if r > 1.1 * peak_v), _RANGES_V[-1])
    if best := _best_timing_us(setup, tests.response, step):
        present = setup.settle_us, setup.exposure_us
        timing = present if np.allclose(best, present, rtol=_SLACK) else best
        advice["detector.settle_us"], advice["dmd.exposure_us"] = timing
    return advice


def _best_timing_us(setup: Setup, response: Response, step: Step | None) -> tuple[int, int] | None:
    """The settling time and the exposure. With no `step`, only a slow detector shows the need."""
    if step:
        window_us = setup.exposure_us - setup.settle_us
        quiet_us = min(window_us * (response.noise / _GOOD_NOISE) ** 2, _LONGEST_WINDOW_US)
        needed_us = step.settle_us + max(quiet_us, step.settle_us)
        return step.settle_us, math.ceil(max(needed_us, setup.exposure_us))
    if response.carry_over <= 0.01:
        return None
    stretch = math.log(0.005) / math.log(response.carry_over)  # what is left falls exponentially
    waited_us = max(setup.settle_us, setup.trigger_delay_us)
    return math.ceil(stretch * waited_us), math.ceil(stretch * setup.exposure_us)
