"""The light's delay after the trigger and the detector's time constant, from its step response."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from spc_calibration.findings import Fault
from spc_calibration.probe import Probe
from spc_calibration.wiring import edges_in
from spc_hw.arrays import Doubles
from spc_hw.calibration import Response

_LIT, _DARK = 8, 8
_MOST_STEPS = 100
_MOST_POINTS = 20_000


@dataclass(frozen=True)
class Step:
    """The fall from all on to all off. Times are from when the mirrors are told to move."""

    delay_us: float
    """To the middle of their move."""
    flight_us: float
    lag_us: float
    times_us: Doubles
    light: Doubles

    def fitted(self, times_us: Doubles) -> Doubles:
        return _fall(times_us, self.delay_us, self.flight_us, self.lag_us)

    @property
    def settle_us(self) -> int:
        """When under 1% of the step is left."""
        return math.ceil(self.delay_us + self.flight_us / 2 + 5 * self.lag_us)


def _fall(times_us: Doubles, delay_us: float, flight_us: float, lag_us: float) -> Doubles:
    """A first-order detector's response to light that falls from 1 to 0 along a ramp."""
    began, ended = (
        (times_us - delay_us + half).clip(0) for half in (flight_us / 2, -flight_us / 2)
    )
    behind = lag_us * (np.exp(-ended / lag_us) - np.exp(-began / lag_us))
    return np.asarray(1 - (began - ended - behind) / flight_us)


def measure_step(probe: Probe, response: Response) -> Step:
    """The fall is used because, in the dark after it, neither flicker nor twitching shows."""
    timing, per_us = probe.timing, probe.sampling.rate_hz * 1e-6
    samples, triggers = probe.trace(probe.flashes(_LIT, _DARK), 0.3)
    period = timing.period_us * per_us
    edges = edges_in(probe, samples.trigger_v)
    frames = edges[: len(edges) // triggers * triggers].reshape(-1, triggers)[:-1][:_MOST_STEPS]
    # Frames are found by counting, so none after a trigger fault can be trusted.
    even = (np.abs(np.diff(frames) - period) < 0.1 * period + 1).all(1)
    frames = frames[np.logical_and.accumulate(even)]
    if len(frames) < 2:
        raise Fault("unsteady-trigger", "Triggers were lost, extra or uneven.")

    last_lit = frames.mean(1) + (_LIT - 1 - (triggers - 1) / 2) * period
    falls = last_lit + (timing.exposure_us - timing.delay_us) * per_us
    offsets = np.arange(-int(0.15 * timing.exposure_us * per_us) - 1, int((_DARK - 1) * period))
    numbers = np.rint(falls).astype(int)[:, None] + offsets
    signal_v = samples.signal_v[numbers].astype(np.float64)
    light = response.linear(signal_v - signal_v[:, -int(period) :].mean())
    times_us = (numbers - falls[:, None]) / per_us
    # Keep the fall itself in full, and thin out the long dark after it.
    keep = np.random.default_rng(0).random(light.shape) * np.abs(offsets + 0.5)
    chosen = keep <= np.quantile(keep, min(_MOST_POINTS / keep.size, 1))
    times_us, light = times_us[chosen], light[chosen]

    def misfit(guess: Doubles) -> Doubles:
        return np.asarray(guess[0] * _fall(times_us, *guess[1:]) - light)

    bounds = ([0.1, -timing.period_us, 0.5, 0.1], [2, timing.period_us, 100, 1e6])
    start = [1, min(10, timing.period_us / 2), 10, 5 + response.carry_over * timing.period_us]
    level, *times = least_squares(misfit, start, bounds=bounds).x.tolist()
    return Step(times[0], times[1], times[2], times_us, light / level)
