"""The decoder: a Wiener estimate, refined in stages that each agree with the measurements."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.arrays import Shape

_BLOCK = 4


class _Stage(nn.Module):
    """Reads the estimate into the running features, and proposes a correction from them."""

    def __init__(self, channels: int, grid: Shape) -> None:
        super().__init__()
        self.read = nn.Conv2d(_BLOCK**2, channels, 3, padding=1)
        self.position = nn.Parameter(torch.zeros(1, channels, *grid))
        self.think = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )
        self.write = nn.Conv2d(channels, _BLOCK**2, 1)
        for parameter in self.write.parameters():
            nn.init.zeros_(parameter)

    def forward(self, estimate: Tensor, features: Tensor | float) -> tuple[Tensor, Tensor]:
        features = features + self.read(estimate) + self.position
        features = features + self.think(features)
        return 0.25 * self.write(features), features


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
        return [
            p for name, p in self.named_parameters() if "weight" in name and "write" not in name
        ]

    def fold(self, rows: Tensor) -> Tensor:
        """Reorder (count, pixels) block by block, padding the picture to whole blocks."""
        spare = (0, -self.shape[1] % _BLOCK, 0, -self.shape[0] % _BLOCK)
        padded = functional.pad(rows.unflatten(1, self.shape), spare)
        blocks = padded.reshape(-1, self.grid[0], _BLOCK, self.grid[1], _BLOCK)
        return blocks.transpose(2, 3).flatten(1)

    def forward(self, measurements: Tensor, patterns: Tensor, gain: Tensor) -> Tensor:
        """`patterns` and their Wiener `gain` are (count, pixels), both through `fold`."""
        estimate = measurements @ gain
        brightness = (estimate.square().mean(1, keepdim=True) + 1e-12).sqrt()
        measurements, estimate = measurements / brightness, estimate / brightness
        features: Tensor | float = 0.0
        for stage in self.stages:
            blocks = estimate.reshape(-1, *self.grid, _BLOCK**2).permute(0, 3, 1, 2)
            correction, features = stage(blocks - 0.8, features)
            estimate = estimate + correction.permute(0, 2, 3, 1).flatten(1)
            estimate = estimate + (measurements - estimate @ patterns.T) @ gain
        blocks = (estimate * brightness).reshape(-1, *self.grid, _BLOCK, _BLOCK)
        scenes = blocks.transpose(2, 3).reshape(-1, self.grid[0] * _BLOCK, self.grid[1] * _BLOCK)
        return scenes[:, : self.shape[0], : self.shape[1]]
