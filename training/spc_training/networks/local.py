"""A decoder that is convolutional throughout, for patterns with a fast transform or by block."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional

from spc_training.networks.base import Mixer, Network, zeroed
from spc_training.sensing import cut, join

_CONTRAST = 8.0
"""Brings the detail of photographs to about 1."""


class Projection(nn.Module, ABC):
    """The linear part of a decoder, which knows the patterns."""

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        return []

    @abstractmethod
    def estimate(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        """Pictures (batch, H, W)."""

    @abstractmethod
    def misfit(self, measurements: Tensor, pictures: Tensor, *prepared: Tensor) -> Tensor:
        """What to add to `pictures` so that they fit the measurements, as far as noise allows."""


class _Stage(nn.Module):
    def __init__(self, fold: int, channels: int, first: bool) -> None:
        super().__init__()
        self.read = nn.Conv2d(fold**2, channels, 1, bias=False)
        self.read_misfit = None if first else nn.Conv2d(fold**2, channels, 1, bias=False)
        self.mix = nn.Sequential(Mixer(channels, bias=False), Mixer(channels, bias=False))
        self.write = zeroed(nn.Conv2d(channels, fold**2, 1, bias=False))

    def forward(
        self, detail: Tensor, misfit: Tensor | None, features: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        seen = self.read(_CONTRAST * detail)
        if self.read_misfit and misfit is not None:
            seen = seen + features + self.read_misfit(4 * _CONTRAST * misfit)
        seen = self.mix(seen)
        return self.write(seen) / _CONTRAST, seen


class LocalRefiner(Network):
    """A linear estimate, refined in stages that see across block borders and then fit the data.

    No layer has a bias, so the picture is in proportion to the light, and darkness is black.
    """

    def __init__(
        self, projection: Projection, fold: int, padded: bool, stages: int, width: int
    ) -> None:
        """The stages work on squares of `fold` pixels. Pictures that need it are `padded`."""
        super().__init__()
        self.projection, self._fold, self._padded = projection, (fold, fold), padded
        self.stages = nn.ModuleList(_Stage(fold, width, not n) for n in range(stages))

    def kernels(self) -> list[Tensor]:
        endings = (".read.weight", ".widen.weight", ".narrow.weight")
        return [weight for name, weight in self.named_parameters() if name.endswith(endings)]

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        return self.projection.prepare(patterns)

    def forward(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        pictures = self.projection.estimate(measurements, *prepared)
        estimate = self._folded(pictures)
        level = functional.avg_pool2d(
            estimate.mean(1, keepdim=True), 3, 1, 1, count_include_pad=False
        )
        features = misfit = None
        for stage in self.stages:
            change, features = stage(estimate - level, misfit, features)
            estimate = estimate + change
            proposal = join(estimate.permute(0, 2, 3, 1), self._fold)
            if self._padded:
                proposal = proposal[:, : pictures.shape[1], : pictures.shape[2]]
            correction = self.projection.misfit(measurements, proposal, *prepared)
            misfit = self._folded(correction)
            estimate = estimate + misfit
        return proposal + correction

    def _folded(self, pictures: Tensor) -> Tensor:
        if self._padded:
            spare = [-side % self._fold[0] for side in pictures.shape[1:]]
            pictures = functional.pad(pictures, (0, spare[1], 0, spare[0]), "replicate")
        return cut(pictures, self._fold).permute(0, 3, 1, 2)
