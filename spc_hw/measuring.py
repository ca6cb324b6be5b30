"""Readings to measurements: subtract the pairs, check them and put them on the scene's scale.

The two masks of a pair cover the whole scene between them, so every pair sums to the same light.
That is a check on the frame which does not depend on the trigger line.
"""

from dataclasses import replace

import numpy as np

from spc_hw.arrays import Doubles
from spc_hw.frames import Frame, Status
from spc_hw.linear import linear_gain
from spc_hw.patterns import PatternSet

_NOISE_MARGIN = 8
_BRIGHTEST = 1.25


class Meter:
    """Measures each frame on its own, so that a replay gives just what the live run gave."""

    def __init__(self, patterns: PatternSet, white_v: float | str, pair_tolerance: float) -> None:
        self._signed = patterns.kind == "±1"
        self._pixels = patterns.patterns[0].size
        self._tolerance = pair_tolerance
        self._white_v = None if isinstance(white_v, str) else white_v
        self._gain = linear_gain(patterns) if self._white_v is None else None

    def measure(self, frame: Frame) -> Frame:
        """`frame` with its measurements, or with the reason why it has none."""
        if frame.readings_v is None or frame.status is Status.SATURATED:
            return frame
        light = frame.readings_v.astype(np.float64) - frame.dark_v
        on, off = light[::2], light[1::2]
        status = self._judge(on + off, on - off, frame)
        if status is not Status.GOOD:
            return replace(frame, status=status)
        values_v = on - off if self._signed else on
        if self._white_v is None:
            polarity = np.sign(light.sum())
            measurements = self._expose(values_v * polarity)
        else:
            measurements = values_v * (self._pixels / (self._white_v - frame.dark_v))
        return replace(frame, status=status, measurements=measurements.astype(np.float32))

    def _judge(self, sums_v: Doubles, differences_v: Doubles, frame: Frame) -> Status:
        total_v = float(sums_v.mean())
        margin_v = _NOISE_MARGIN * frame.noise_v
        jumps_v = np.abs(np.diff(sums_v)) if sums_v.size > 1 else np.zeros(1)
        if jumps_v.max() > self._tolerance * abs(total_v) + margin_v:
            return Status.UNSTEADY

        # A sum is as noisy as a difference, and a jump holds the noise of two sums.
        noise_v2 = (jumps_v @ jumps_v) / (2 * jumps_v.size)
        modulated = (differences_v @ differences_v) / differences_v.size > 9 * noise_v2
        if self._white_v is None:
            return Status.GOOD if modulated and abs(total_v) > margin_v else Status.NO_SIGNAL
        swing_v = self._white_v - frame.dark_v
        if abs(swing_v) <= margin_v:
            return Status.OFF_SCALE
        brightness = total_v / swing_v
        if not -0.01 - margin_v / abs(swing_v) < brightness < _BRIGHTEST:
            return Status.OFF_SCALE
        # On a known scale, black is a right picture of a dark scene.
        return Status.GOOD if modulated or brightness < 0.05 else Status.NO_SIGNAL

    def _expose(self, values_v: Doubles) -> Doubles:
        """Scale measurements so that the brightest point of a linear estimate is 1."""
        assert self._gain is not None
        return values_v / float(np.abs(values_v.astype(np.float32) @ self._gain).max())
