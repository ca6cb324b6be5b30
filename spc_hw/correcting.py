"""Applying a calibration: from a poor rig's readings to the measurements of a good one."""

from collections.abc import Callable

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.calibration import Response
from spc_hw.linear import gain_of, quick_estimate
from spc_hw.operators import Matrix, Operator

_TREND = 0.01
"""About how much the light may change from the middle of a frame to its end."""
_ECHO = 256
_DIMMEST = 0.02


def harmonics(times_s: Doubles, frequency_hz: float, count: int) -> Doubles:
    """(times, 2 × count): the cosines of the first harmonics, and then their sines."""
    angles = np.outer(2 * np.pi * frequency_hz * times_s, np.arange(1, count + 1))
    return np.hstack([np.cos(angles), np.sin(angles)])


def unlagging(response: Response) -> Doubles:
    """The filter on a frame's readings that undoes the lag."""
    taps = np.fft.irfft(1 / np.fft.rfft(response.lag, _ECHO))
    return taps[: np.flatnonzero(np.abs(taps) > 1e-6)[-1] + 1]


class Corrector:
    """Straightens readings, undoes the lag and, with pairs, takes out flicker and drift."""

    def __init__(self, response: Response, period_us: float, run: int, paired: bool) -> None:
        """`run` is how many masks are shown from one upload."""
        self.response, self._run, self._paired = response, run, paired
        self._unlagging = unlagging(response)
        # The reciprocal of a flickering light has harmonics that the light itself lacks.
        sizes = np.array(response.flicker)
        sizes = sizes + (sizes[:1] / 2) ** np.arange(1, len(sizes) + 1) + 1e-5
        times_s = np.arange(run) * period_us * 1e-6
        waves = harmonics(times_s, response.flicker_hz, len(sizes)) * np.tile(sizes, 2)
        self._changes = np.column_stack([waves, _TREND * np.linspace(-1, 1, run)])
        self._cycle = harmonics(np.arange(32) / 32, 1, len(sizes)) * np.tile(sizes, 2)
        self._doubt = max(response.noise, 1e-6) ** 2 * np.eye(self._changes.shape[1])

    def __call__(self, light_v: Array) -> Doubles:
        """A frame's readings, less the dark level, as light."""
        light = self.response.linear(light_v)
        runs = [light[start : start + self._run] for start in range(0, len(light), self._run)]
        runs = [np.convolve(run, self._unlagging)[: len(run)] for run in runs]
        if not self._paired:
            return np.concatenate(runs)
        runs = [self._steady(run) for run in runs]
        level = np.concatenate(runs).mean()
        if len(runs) > 1 and level > 20 * self.response.noise:  # the lamp drifts between uploads
            runs = [run * np.clip(level / (run.mean() or level), 0.9, 1.1) for run in runs]
        return np.concatenate(runs)

    def _steady(self, light: Doubles) -> Doubles:
        """Scale the readings by the smooth factor that makes all pairs sum to the same.

        The factor is a ridge fit, with each wave as large as the calibration saw it. It therefore
        stays near 1 in a frame that is too dark or too short to tell.
        """
        changes = self._changes[: len(light)]
        effects = light[::2, None] * changes[::2] + light[1::2, None] * changes[1::2]
        effects -= effects.mean(0)
        sums = light[::2] + light[1::2]
        weights = np.linalg.solve(effects.T @ effects + self._doubt, effects.T @ -sums)
        lamp = 1 / (1 + self._cycle @ weights[:-1])
        steadied: Doubles = light * (1 + changes @ weights) * lamp.mean()
        return steadied


def evening(operator: Operator, light: Floats) -> Callable[[Floats], Floats]:
    """Turns measurements under uneven `light` (H, W) into those of even light.

    What the light has added or taken is worked out from a linear estimate of the scene. Every
    decoder can then stay as it is.
    """
    if isinstance(operator, Matrix):
        matrix = evening_matrix(operator.patterns, light)
        return lambda measurements: measurements @ matrix
    estimate, excess = quick_estimate(operator), 1 / light.clip(_DIMMEST) - 1
    return lambda measurements: measurements + operator.forward(estimate(measurements) * excess)


def evening_matrix(patterns: Array, light: Floats) -> Floats:
    """`evening` for patterns (M, H, W), as a matrix (M, M) that goes after the measurements."""
    lit = Matrix(patterns * light)
    change = gain_of(lit) @ (patterns.reshape(len(patterns), -1) - lit.flat).T
    return np.asarray(np.eye(len(patterns)) + change, np.float32)
