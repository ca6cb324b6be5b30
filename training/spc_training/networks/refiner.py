"""The decoder: a Wiener estimate, refined in stages and made to agree with the measurements."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.arrays import Shape
from spc_training.networks.base import Mixer, Network, brightness_of, exact, zeroed
from spc_training.statistics import LinearModel

_BLOCK = 4
_SUMMARY = 96
_CONTEXT = 128
_SKETCH = 8


class _Overview(nn.Module):
    """From a summary of the whole scene: a sketch of the first features, and each stage's gates."""

    summariser: Tensor

    def __init__(self, summariser: Tensor, grid: Shape, stages: int, channels: int) -> None:
        super().__init__()
        self._grid, self._stages = grid, stages
        self.register_buffer("summariser", summariser)
        self.first, self.second = (
            nn.Linear(len(summariser), _CONTEXT),
            nn.Linear(_CONTEXT, _CONTEXT),
        )
        self.sketch = nn.Linear(_CONTEXT, grid[0] * grid[1] * _SKETCH)
        self.read_sketch = nn.Conv2d(_SKETCH, channels, 1)
        self.gates = zeroed(nn.Linear(_CONTEXT, stages * 2 * channels))

    def forward(self, summary: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        context = self.second(self.first(summary).relu()).relu()
        sketch = self.sketch(context).reshape(-1, *self._grid, _SKETCH).permute(0, 3, 1, 2)
        gates = (1 + self.gates(context))[:, :, None, None]
        return self.read_sketch(sketch), gates.chunk(self._stages, 1)


class _Stage(nn.Module):
    """Reads the estimate into the running features, and proposes a better one."""

    def __init__(self, channels: int, grid: Shape, told_misfit: bool) -> None:
        super().__init__()
        self._grid = grid
        self.read = nn.Conv2d(_BLOCK**2, channels, 1)
        self.read_misfit = nn.Conv2d(_BLOCK**2, channels, 1) if told_misfit else None
        self.position = nn.Parameter(torch.zeros(1, channels, *grid))
        self.mix = Mixer(channels)
        self.write = zeroed(nn.Conv2d(channels, _BLOCK**2, 1))

    def forward(
        self, estimate: Tensor, misfit: Tensor | None, features: Tensor | None, gate: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`misfit` is how far the last stage's proposal had to move to fit the measurements."""
        seen = self.read(self._blocks(estimate - 0.8)) + self.position
        if features is not None:
            seen = seen + features
        if misfit is not None and self.read_misfit:
            seen = seen + self.read_misfit(self._blocks(10 * misfit))
        seen = self.mix(seen, gate)
        proposal = estimate + 0.25 * self.write(seen).permute(0, 2, 3, 1).flatten(1)
        return proposal.relu(), seen  # light is never negative

    def _blocks(self, folded: Tensor) -> Tensor:
        return folded.reshape(-1, *self._grid, _BLOCK**2).permute(0, 3, 1, 2)


class Refiner(Network):
    """Measurements (batch, count) to scenes (batch, H, W).

    The stages run at a quarter of the resolution, on 4×4 blocks folded into channels. They see
    the scene at a fixed brightness, which is restored afterwards. A dim scene therefore decodes
    as well as a bright one, and the network cannot dream up a picture in the dark.
    """

    def __init__(
        self, linear: LinearModel, stages: int, channels: int, overview: bool, fit_each: bool = True
    ) -> None:
        """An `overview` helps with small pictures of single objects.

        Unless they `fit_each` proposal to the measurements, the stages fit only their last.
        """
        super().__init__()
        self.linear, self._fit_each = linear, fit_each
        grid = self._grid = (-(-linear.shape[0] // _BLOCK), -(-linear.shape[1] // _BLOCK))
        self.overview = None
        if overview:
            self.overview = _Overview(linear.moment.summariser(_SUMMARY), grid, stages, channels)
        self.stages = nn.ModuleList(
            _Stage(channels, grid, fit_each and n > 0) for n in range(stages)
        )

    def kernels(self) -> list[Tensor]:
        hidden = ("read", "widen", "narrow", "first", "second")
        endings = tuple(f".{name}.weight" for name in hidden)
        return [weight for name, weight in self.named_parameters() if name.endswith(endings)]

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        acting = self.linear.acting(patterns)
        gain, _ = self.linear.wiener(acting)
        summary = [gain @ self.overview.summariser.T] if self.overview else []
        return [self._fold(acting), self._fold(gain), *summary]

    def _fold(self, rows: Tensor) -> Tensor:
        """Reorder (count, pixels) block by block, padding the picture to whole blocks."""
        shape = self.linear.shape
        spare = (0, -shape[1] % _BLOCK, 0, -shape[0] % _BLOCK)
        pictures = rows.reshape(-1, *shape)
        padded = functional.pad(pictures, spare) if any(spare) else pictures
        blocks = padded.reshape(-1, self._grid[0], _BLOCK, self._grid[1], _BLOCK)
        return blocks.transpose(2, 3).flatten(1)

    def forward(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        return self.linear.enlarge(self.refine(measurements, *prepared))

    def refine(
        self, measurements: Tensor, patterns: Tensor, gain: Tensor, *summary: Tensor
    ) -> Tensor:
        """The scenes at the linear model's resolution."""
        estimate = exact(measurements, gain)
        brightness = brightness_of(estimate)
        measurements, estimate = measurements / brightness, estimate / brightness
        features, misfit, gates = None, None, [None] * len(self.stages)
        if self.overview:
            features, gates = self.overview(exact(measurements, *summary))
        for stage, gate in zip(self.stages, gates, strict=True):
            estimate, features = stage(estimate, misfit, features, gate)
            if self._fit_each or stage is self.stages[-1]:
                misfit = exact(measurements - exact(estimate, patterns.T), gain)
                estimate = estimate + misfit
        blocks = (estimate * brightness).reshape(-1, *self._grid, _BLOCK, _BLOCK)
        scenes = blocks.transpose(2, 3).reshape(-1, self._grid[0] * _BLOCK, self._grid[1] * _BLOCK)
        return scenes[:, : self.linear.shape[0], : self.linear.shape[1]]
