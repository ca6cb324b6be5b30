"""The decoder: a Wiener estimate, refined in stages that each agree with the measurements."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.arrays import Shape

_BLOCK = 4


class _Stage(nn.Module):
    """Reads the estimate into the running features, and proposes a better one."""

    def __init__(self, channels: int, grid: Shape) -> None:
        super().__init__()
        self.read = nn.Conv2d(_BLOCK**2, channels, 3, padding=1)
        self.read_misfit = nn.Conv2d(_BLOCK**2, channels, 1)
        self.position = nn.Parameter(torch.zeros(1, channels, *grid))
        self.think = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )
        self.write = nn.Conv2d(channels, _BLOCK**2, 1)
        for parameter in self.write.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, estimate: Tensor, misfit: Tensor | None, features: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """`misfit` is how far the last stage's proposal had to move to fit the measurements."""
        seen: Tensor = features + self.read(self._blocks(estimate) - 0.8) + self.position
        if misfit is not None:
            seen = seen + self.read_misfit(10 * self._blocks(misfit))
        seen = seen + self.think(seen)
        proposal = estimate + 0.25 * self.write(seen).permute(0, 2, 3, 1).flatten(1)
        return proposal.relu(), seen  # light is never negative

    def _blocks(self, folded: Tensor) -> Tensor:
        return folded.reshape(-1, *self.position.shape[2:], _BLOCK**2).permute(0, 3, 1, 2)


class Refiner(nn.Module):
    """Measurements (batch, count) to scenes (batch, H, W).

    The convolutions run at a quarter of the resolution, on 4×4 blocks folded into channels.
    They see the scene at a fixed brightness, which is restored afterwards. A dim scene therefore
    decodes as well as a bright one, and the network cannot dream up a picture in the dark.
    """

    def __init__(self, shape: Shape, stages: int, channels: int) -> None:
        super().__init__()
        self.shape = shape
        self.grid = (-(-shape[0] // _BLOCK), -(-shape[1] // _BLOCK))
        self.stages = nn.ModuleList(_Stage(channels, self.grid) for _ in range(stages))

    def kernels(self) -> list[nn.Parameter]:
        """The weights of the 3×3 convolutions."""
        return [w for name, w in self.named_parameters() if "weight" in name and w.shape[-1] == 3]

    def fold(self, rows: Tensor) -> Tensor:
        """Reorder (count, pixels) block by block, padding the picture to whole blocks."""
        spare = (0, -self.shape[1] % _BLOCK, 0, -self.shape[0] % _BLOCK)
        padded = functional.pad(rows.reshape(-1, *self.shape), spare)
        blocks = padded.reshape(-1, self.grid[0], _BLOCK, self.grid[1], _BLOCK)
        return blocks.transpose(2, 3).flatten(1)

    def forward(self, measurements: Tensor, patterns: Tensor, gain: Tensor) -> Tensor:
        """`patterns` and their Wiener `gain` are (count, pixels), both through `fold`."""
        estimate = measurements @ gain
        # A floor and not a small addend, which the ONNX exporter would drop as if it were 0.
        brightness = estimate.square().mean(1, keepdim=True).clamp(min=1e-12).sqrt()
        measurements, estimate = measurements / brightness, estimate / brightness
        features, misfit = 0.0, None
        for stage in self.stages:
            proposal, features = stage(estimate, misfit, features)
            misfit = (measurements - proposal @ patterns.T) @ gain
            estimate = proposal + misfit
        blocks = (estimate * brightness).reshape(-1, *self.grid, _BLOCK, _BLOCK)
        scenes = blocks.transpose(2, 3).reshape(-1, self.grid[0] * _BLOCK, self.grid[1] * _BLOCK)
        return scenes[:, : self.shape[0], : self.shape[1]]
