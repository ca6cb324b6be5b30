"""The first layer of the network: the patterns that the DMD will show."""

import torch
from torch import Tensor, nn

from spc_hw.arrays import Shape
from spc_training.settings import Entries


def cut(pictures: Tensor, block: Shape) -> Tensor:
    """(batch, H, W) as (batch, rows of blocks, columns of blocks, pixels of a block)."""
    blocks = torch.unflatten(torch.unflatten(pictures, 2, (-1, block[1])), 1, (-1, block[0]))
    return blocks.transpose(2, 3).flatten(3)


def join(blocks: Tensor, block: Shape) -> Tensor:
    """The inverse of `cut`."""
    return torch.unflatten(blocks, 3, block).transpose(2, 3).flatten(3).flatten(1, 2)


class Sensing(nn.Module):
    """Patterns (count, pixels) that stay as they are given."""

    latent: Tensor
    soft = False
    """Whether the patterns differ, while they learn, from those that would be saved."""

    def __init__(self, patterns: Tensor, block: Shape | None = None) -> None:
        """With a `block`, the patterns have that size and measure each block of the scene."""
        super().__init__()
        self.block, self.pixels = block, patterns.shape[-1]
        self.register_buffer("latent", patterns, persistent=False)

    def forward(self, final: bool = True) -> Tensor:
        return self.latent

    def measure(self, patterns: Tensor, scenes: Tensor) -> Tensor:
        """Scenes (batch, H, W) to (batch, count), or to (batch, rows, columns, count) by block."""
        if self.block is None:
            return scenes.flatten(1) @ patterns.T
        return cut(scenes, self.block) @ patterns.T

    def penalty(self) -> Tensor | float:
        return 0.0

    def confine(self) -> None:
        """Called after each change of the patterns."""


class LearnedSensing(Sensing):
    """Patterns that follow from latent values in [−1, 1].

    Binary ones are either their signs, with the gradient passed straight through, or (`soft`)
    the values themselves until the end, with a penalty that drives them to ±1.
    """

    def __init__(
        self, start: Tensor, entries: Entries, soft: bool, block: Shape | None = None
    ) -> None:
        super().__init__(start, block)
        self.latent = nn.Parameter(start.clamp(-1, 1))
        self._entries = entries
        self.soft = soft and entries != "dense"

    def forward(self, final: bool = True) -> Tensor:
        values = self.latent
        if self._entries == "dense":  # as strong as ±1, so that noise means the same
            return values * values.square().mean(1, keepdim=True).rsqrt()
        if final or not self.soft:
            values = torch.where(values >= 0, 1.0, -1.0) + (values - values.detach())
        return values if self._entries == "pm1" else (values + 1) / 2

    def penalty(self) -> Tensor | float:
        """The mean of (1 − φ)² (1 + φ)²."""
        return (1 - self.latent.square()).square().mean() if self.soft else 0.0

    @torch.no_grad()
    def confine(self) -> None:
        """Keep each latent value near enough to zero that its sign can still change."""
        self.latent.clamp_(-1, 1)
