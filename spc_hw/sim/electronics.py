"""Light to volts: the lamp's flicker and drift, the amplifier and the converter."""

import math
from itertools import accumulate

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.sim.settings import SimulatorSettings

_ELECTRON_C = 1.602e-19
_LONGEST_NOISE_MEMORY = 1024


class Lag:
    """The exact response of a first-order detector to light that changes in steps."""

    def __init__(self, times_s: Doubles, levels: Doubles, before: float, lag_s: float) -> None:
        self._times_s, self._levels, self._lag_s = times_s, levels, lag_s
        decays = np.exp(-np.diff(times_s) / lag_s)
        steps = zip(levels.tolist(), decays.tolist(), strict=False)
        outputs = accumulate(steps, lambda out, s: s[0] + (out - s[0]) * s[1], initial=before)
        self._excess = np.fromiter(outputs, np.float64) - levels

    def at(self, times_s: Doubles) -> Doubles:
        """The output at rising times, none of them before the first step."""
        counts = np.diff(
            np.searchsorted(times_s, self._times_s[1:]), prepend=0, append=len(times_s)
        )
        elapsed = (times_s - self._times_s.repeat(counts)) / self._lag_s
        decay = np.exp(-np.clip(elapsed, 0, 50).astype(np.float32))
        output: Doubles = self._levels.repeat(counts) + self._excess.repeat(counts) * decay
        return output


def noise_kernel(lag_samples: float) -> Floats:
    """Noise passes through the amplifier too, so neighbouring samples share some of it."""
    length = min(math.ceil(6 * lag_samples), _LONGEST_NOISE_MEMORY)
    kernel = np.exp(-np.arange(length) / lag_samples)
    return (kernel / math.sqrt(kernel @ kernel)).astype(np.float32)


def shot_variance_v2(settings: SimulatorSettings) -> float:
    """That of a sample of white: 2 e I B, where a first-order filter's B is π/2 of its corner."""
    shot_a2 = _ELECTRON_C * settings.photocurrent_ua * 1e-6 * math.pi * settings.bandwidth_hz
    return shot_a2 * settings.gain_v_per_a**2


class Electronics:
    def __init__(
        self,
        settings: SimulatorSettings,
        rate_hz: float,
        range_v: tuple[float, float],
        bits: int,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._rng = settings, rng
        self._flicker_phase = rng.uniform(0, 2 * math.pi)
        self.lag_s = 1 / (2 * math.pi * settings.bandwidth_hz)
        self._step_v = (range_v[1] - range_v[0]) / 2**bits if bits else 0.0
        self._low_v, self.high_v = range_v[0], range_v[1] - self._step_v

        self._kernel = noise_kernel(rate_hz * self.lag_s)
        self._white = self._rng.standard_normal(len(self._kernel) - 1, np.float32)
        self._shot_v2 = shot_variance_v2(settings) if settings.shot_noise else 0.0

    def signal_v(self, light: Doubles, times_s: Doubles) -> Floats:
        """The samples for `light` as the detector has followed it, where 1 is all white."""
        settings = self._settings
        cycles = times_s * settings.flicker_hz
        angle = (2 * math.pi * (cycles - np.floor(cycles)) + self._flicker_phase).astype(np.float32)
        warmth = 1 - np.exp((times_s / -settings.warm_up_s).clip(-50).astype(np.float32))
        lit = light.astype(np.float32) * (1 + settings.flicker * np.sin(angle))
        lit *= 1 + settings.drift * warmth

        white = np.concatenate([self._white, self._rng.standard_normal(len(lit), np.float32)])
        self._white = white[len(lit) :]
        spread_v = np.sqrt(settings.noise_v**2 + self._shot_v2 * np.abs(lit))
        noise_v = spread_v * np.convolve(white, self._kernel, "valid")
        if settings.nonlinearity:  # a soft compression that leaves black and white where they are
            bend = 2 * settings.nonlinearity / (1 - 2 * settings.nonlinearity)
            lit *= (1 + bend) / (1 + bend * np.minimum(lit, 2))
        output_v = settings.offset_v + settings.swing_v * lit + noise_v
        return self._convert(output_v.clip(-settings.clip_v, settings.clip_v))

    def _convert(self, volts: Array) -> Floats:
        """What the converter reports."""
        if self._step_v:
            volts = np.rint(volts / self._step_v) * self._step_v
        return np.asarray(volts.clip(self._low_v, self.high_v), np.float32)
