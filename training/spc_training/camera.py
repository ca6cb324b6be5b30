"""Patterns and decoder as one differentiable camera."""

import torch
from torch import Tensor, nn

from spc_hw.arrays import Shape
from spc_training.networks import Refiner
from spc_training.sensing import SignPatterns
from spc_training.statistics import SecondMoment

_SMALL_PIXELS = 32 * 32


class BoundDecoder(nn.Module):
    """The refiner with one set of patterns and their Wiener gain: measurements in, scenes out."""

    patterns: Tensor
    gain: Tensor

    def __init__(self, refiner: Refiner, patterns: Tensor, gain: Tensor) -> None:
        super().__init__()
        self.refiner = refiner
        self.register_buffer("patterns", refiner.fold(patterns))
        self.register_buffer("gain", refiner.fold(gain))

    def forward(self, measurements: Tensor) -> Tensor:
        scenes: Tensor = self.refiner(measurements, self.patterns, self.gain)
        return scenes


class Camera(nn.Module):
    def __init__(self, scenes: Tensor, count: int, noise: float) -> None:
        """`noise` is the spread of a measurement, as a share of the all-white signal."""
        super().__init__()
        shape: Shape = (scenes.shape[1], scenes.shape[2])
        self.pixels = shape[0] * shape[1]
        self.small = self.pixels <= _SMALL_PIXELS
        self.noise = noise * self.pixels
        self.moment = SecondMoment(scenes)
        self.sensing = SignPatterns(self.moment, count)
        # Either size decodes about ten times as fast as the fastest DMD can measure.
        stages, channels = (4, 48) if self.small else (3, 32)
        self.refiner = Refiner(shape, stages, channels)
        self.refiner.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def linear_error(self) -> Tensor:
        """The mean squared error that the present patterns leave to a linear decoder."""
        return self.moment.wiener(self.sensing(), self.noise)[1]

    def bind(self) -> tuple[Tensor, BoundDecoder]:
        """The present patterns (count, pixels), and the decoder for them."""
        patterns = self.sensing()
        gain, _ = self.moment.wiener(patterns, self.noise)
        return patterns, BoundDecoder(self.refiner, patterns, gain)
