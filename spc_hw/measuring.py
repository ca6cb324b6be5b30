"""Readings to measurements: subtract the pairs, check them and put them on the scene's scale.

The two masks of a pair cover the whole scene between them, so every pair should sum to the same
light. Noise, flicker, lag, clipping and a miscounted trigger all disturb the sums about as much
as the differences. The sums therefore say how wrong the picture is, with no need to know the scene.
Single masks have no such check.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spc_hw.calibration import Calibration, Setup
from spc_hw.correcting import Corrector, evening
from spc_hw.errors import SpcError
from spc_hw.frames import Frame, Status
from spc_hw.patterns import PatternSet
from spc_hw.placement import Placement, run_length
from spc_hw.preview import Preview
from spc_hw.showing import Combined, Showing

_NOISE_MARGIN = 8
"""Light of less than this many times a sample's noise may be none."""
_FLAT = 0.1
"""A picture with less than this share of the light that came in was not modulated."""
_BRIGHTEST = 1.25
"""The most light that agrees with `white_v`, as a share of white."""
_DARK, _DARK_LEVEL = 0.03, 0.1
"""Below the first share of white, the error is taken as a share of the second."""


def check_tuning(patterns: PatternSet, calibration: Calibration | None) -> None:
    """A fine-tuned decoder makes up for what its calibration left. Another would spoil that."""
    wanted = patterns.meta.tuned_with
    if wanted not in (None, calibration.identity if calibration else "none"):
        which = "no --calibration" if wanted == "none" else f"the --calibration {wanted}"
        raise SpcError(f"This decoder was fine-tuned with {which}. Use it so, or tune it again.")


class Meter:
    """Measures each frame on its own, so that a replay gives just what the live run gave."""

    def __init__(
        self,
        showing: Showing,
        preview: Preview,
        rig: Mapping[str, Any],
        calibration: Calibration | None = None,
        max_error: float | None = None,
    ) -> None:
        """`rig` is from `Rig.describe`. `max_error` replaces that of its settings."""
        settings, operator = rig["settings"], showing.operator
        white_v = settings["detector"]["white_v"]
        self._showing, self._preview, self._pixels = showing, preview, operator.pixels
        self.paired, self.masks = showing.paired, showing.count
        """Whether a frame's readings come in pairs, and how many it has."""
        self._max_error = max_error or settings["detector"]["max_error"]
        self._white_v = None if isinstance(white_v, str) else white_v
        self.fixed_scale = calibration is not None or self._white_v is not None
        self._corrector = self._evening = None
        if calibration:
            setup = Setup.of(rig, operator.shape)
            calibration.check(setup)
            run = run_length(self.masks, rig["dmd"]["uploads"])
            response = calibration.measured.response
            steady_sums = showing.paired and showing.fields == 1
            self._corrector = Corrector(response, setup.period_us, run, steady_sums)
            light = calibration.light(operator.shape, Placement(**settings["placement"]))
            self._evening = evening(operator, light)

    def measure(self, frame: Frame) -> Frame:
        """`frame` with its measurements, or with the reason why it has none."""
        if frame.readings_v is None or frame.status is Status.SATURATED:
            return frame
        light_v = frame.readings_v.astype(np.float64) - frame.dark_v
        swing_v = None if self._white_v is None else self._white_v - frame.dark_v
        if self._corrector:
            swing_v = self._corrector.response.swing_v
            light_v = swing_v * self._corrector(light_v)
        combined = self._showing.combine(light_v)
        values_v, total_v = combined.values_v, combined.total_v
        margin_v = _NOISE_MARGIN * frame.noise_v
        if not self.paired and np.ptp(light_v) <= margin_v < abs(total_v):
            return replace(frame, status=Status.NO_SIGNAL)
        level_v, error_v = self._judge(combined)

        if swing_v is None:
            if abs(total_v) <= margin_v:
                return replace(frame, status=Status.NO_SIGNAL)
            peak_v = self._pixels * float(np.abs(self._preview.picture(values_v)).max())
            swing_v = math.copysign(peak_v, total_v)
        else:
            span_v, signed_v = abs(swing_v), total_v * math.copysign(1, swing_v)
            if span_v <= margin_v or not -0.01 * span_v - margin_v < signed_v < _BRIGHTEST * span_v:
                return replace(frame, status=Status.OFF_SCALE)
            if signed_v < _DARK * span_v:  # on a known scale, black is a right picture of darkness
                level_v = max(level_v, _DARK_LEVEL * span_v)

        share = error_v / level_v if level_v else math.inf
        error = share if combined.errors_v else None
        if share > self._max_error:
            status = Status.NO_SIGNAL if level_v < _FLAT * abs(total_v) else Status.NOISY
            return replace(frame, status=status, error=error)
        measurements = (values_v * (self._pixels / swing_v)).astype(np.float32)
        if self._evening:
            measurements = self._evening(measurements)
        return replace(frame, status=Status.GOOD, error=error, measurements=measurements)

    def _judge(self, combined: Combined) -> tuple[float, float]:
        """The rms level and the rms error of a linear estimate of the picture.

        A level of 1 V means that a scene which is that bright all over would give 1 V.
        """
        rows = np.array([combined.values_v, *combined.errors_v])
        level, *errors = (self._pixels * self._preview.squares(rows)).tolist()
        return math.sqrt(level), math.sqrt(sum(errors))
