"""The first layer of the network: the ±1 patterns that the DMD will show."""

import torch
from torch import Tensor, nn

from spc_training.statistics import GAIN_NOISE, SecondMoment


class SignPatterns(nn.Module):
    """Patterns (count, pixels) that are exactly ±1, learned through a straight-through sign."""

    def __init__(self, moment: SecondMoment, count: int) -> None:
        super().__init__()
        # Only the patterns' span matters to a noise-free linear decoder, so start near the best.
        # Mixing the directions shares the light, and so the effect of noise, among the patterns.
        basis = torch.linalg.qr(torch.randn(count, count)).Q @ moment.leading(count)
        self.latent = nn.Parameter((0.3 * basis / basis.std()).clamp(-1, 1))

    def forward(self) -> Tensor:
        signs = torch.where(self.latent >= 0, 1.0, -1.0)
        return signs + (self.latent - self.latent.detach())

    @torch.no_grad()
    def confine(self) -> None:
        """Keep each latent value near enough to zero that its sign can still change."""
        self.latent.clamp_(-1, 1)


def add_noise(measurements: Tensor, noise: float) -> Tensor:
    """Disturb measurements as a rig does. The level varies from scene to scene, around `noise`."""
    level = 1.5 * torch.rand_like(measurements[:, :1])
    additive, relative = torch.randn_like(measurements), torch.randn_like(measurements)
    return measurements + level * (noise * additive + GAIN_NOISE * measurements * relative)
