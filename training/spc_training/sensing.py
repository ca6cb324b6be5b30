"""The first layer of the network: the patterns that the DMD will show."""

import torch
from torch import Tensor, nn

from spc_training.settings import Entries


class Sensing(nn.Module):
    """Patterns (count, pixels) that stay as they are given."""

    latent: Tensor
    soft = False
    """Whether the patterns differ, while they learn, from those that would be saved."""

    def __init__(self, patterns: Tensor) -> None:
        super().__init__()
        self.register_buffer("latent", patterns, persistent=False)

    def forward(self, final: bool = True) -> Tensor:
        return self.latent

    def penalty(self) -> Tensor | float:
        return 0.0

    def confine(self) -> None:
        """Called after each change of the patterns."""


class LearnedSensing(Sensing):
    """Patterns that follow from latent values in [−1, 1].

    Binary ones are either their signs, with the gradient passed straight through, or (`soft`)
    the values themselves until the end, with a penalty that drives them to ±1.
    """

    def __init__(self, start: Tensor, entries: Entries, soft: bool) -> None:
        super().__init__(start)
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
