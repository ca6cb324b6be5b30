"""What a rig does to the measurements, as a differentiable model."""

import math

import numpy as np
import torch
from scipy.linalg import toeplitz
from torch import Tensor, nn

from spc_hw.arrays import Shape
from spc_hw.calibration import Calibration
from spc_hw.correcting import unlagging

GAIN_NOISE = 0.003
"""Relative error of each measurement, as flicker and drift cause it."""


class RigModel(nn.Module):
    """Even light and white noise, for when the rig is not known."""

    def __init__(self, noise: float, pixels: int, relative: float = 0) -> None:
        """The spread of a measurement is `noise` of the all-white signal, and `relative` of the
        scene's mean measurement."""
        super().__init__()
        self.noise, self._relative = noise * pixels, relative

    def spread(self, measurements: Tensor) -> Tensor:
        """That of the additive noise, for each scene."""
        level = measurements.abs().mean(tuple(range(1, measurements.ndim)), keepdim=True)
        return torch.hypot(self._relative * level, level.new_tensor(self.noise))

    def lit(self, patterns: Tensor) -> Tensor:
        """Patterns (count, pixels) as the light makes them act on the scene."""
        return patterns

    def forward(self, measurements: Tensor, scenes: Tensor) -> Tensor:
        """Disturb measurements. The level varies from scene to scene, around `noise`."""
        if not (self.noise or self._relative):
            return measurements
        spread = self.spread(measurements)
        level = 1.5 * torch.rand_like(spread)
        additive, relative = torch.randn_like(measurements), torch.randn_like(measurements)
        return measurements + level * (spread * additive + GAIN_NOISE * measurements * relative)


class MeasuredRig(RigModel):
    """A calibrated rig, as it is after its readings have been corrected.

    The correction cancels lag and non-linearity in the signal, but not in the noise: that is
    stretched where the detector's curve is flat, and passed from each reading to the next ones.
    """

    light: Tensor
    unlag: Tensor

    def __init__(self, calibration: Calibration, shape: Shape, count: int, signed: bool) -> None:
        response, pixels = calibration.measured.response, shape[0] * shape[1]
        super().__init__(rig_noise(calibration), pixels)
        self._response, self._signed = response, signed
        self._volt = pixels / abs(response.swing_v)
        self.register_buffer("light", torch.from_numpy(calibration.light(shape)).flatten())
        taps = np.pad(unlagging(response), (0, 2 * count))[: 2 * count]
        readings = np.triu(toeplitz(taps))
        self.register_buffer(
            "unlag", torch.tensor(readings[:, ::2] - signed * readings[:, 1::2]).float()
        )

    def lit(self, patterns: Tensor) -> Tensor:
        return patterns * self.light

    def forward(self, measurements: Tensor, scenes: Tensor) -> Tensor:
        response, pixels = self._response, len(self.light)
        total = scenes.flatten(1) @ self.light[:, None]
        on = (total + measurements) / 2 if self._signed else measurements
        light = (torch.stack([on, total - on], 2).flatten(1) / pixels).clamp(1e-6, 1)
        spread_v = (response.read_noise_v**2 + response.shot_noise_v**2 * light).sqrt()
        a, b = response.curve
        slope = 1 + a * (2 * light - 1) + b * (6 * light * (light - 1) + 1)
        noise = (self._volt * spread_v * slope * torch.randn_like(light)) @ self.unlag
        left_over = GAIN_NOISE / 3 * measurements * torch.randn_like(measurements)
        return measurements + (0.5 + torch.rand_like(total)) * (noise + left_over)


def rig_noise(calibration: Calibration) -> float:
    """The spread of a corrected measurement of a mid-grey scene, as a share of white."""
    response = calibration.measured.response
    reading_v = math.sqrt(response.read_noise_v**2 + response.shot_noise_v**2 / 4)
    pair = np.convolve(unlagging(response), [1, -1])
    return float(reading_v * np.linalg.norm(pair) / abs(response.swing_v))
