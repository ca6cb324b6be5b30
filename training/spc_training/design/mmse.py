"""Patterns that minimise a mixture's mean squared error, Σⱼ πⱼ tr Kⱼ."""

import math
import time
from typing import NamedTuple

import torch
from torch import Tensor

from spc_hw.progress import progress
from spc_training.design.entries import bounds, rounded
from spc_training.design.mixture import Mixture
from spc_training.design.settings import Entries

_MOST_STEPS = 1500
_RATE = 0.25
_ROUNDING_FROM = 0.9


class Noise(NamedTuple):
    spread: float
    """That of a measurement."""
    relative: float = 0
    """A further spread, as a share of the mean size of the measurements."""


def error_and_gradient(patterns: Tensor, mixture: Mixture, noise: Noise) -> tuple[Tensor, Tensor]:
    """Σⱼ πⱼ tr Kⱼ with Kⱼ = (Σⱼ⁻¹ + ΦᵀΦ / σ²)⁻¹, and its gradient.

    For a fixed σ that is −(2 / σ²) Φ Σⱼ πⱼ Kⱼ². Both are worked out through the gains
    Gⱼ = (Φ Σⱼ Φᵀ + σ²)⁻¹ Φ Σⱼ = Φ Kⱼ / σ², which need only small inverses. Where σ follows the
    light that the patterns pass, the gradient gains Σⱼ πⱼ ‖Gⱼ‖² ∇σ².
    """
    covariances, weights = mixture.covariances, mixture.weights
    sums = patterns.sum(1, keepdim=True)
    slope = noise.relative * mixture.level
    variance = noise.spread**2 + (slope * sums.abs().mean()) ** 2
    cross = patterns @ covariances
    gram = (cross @ patterns.T).double() + variance * torch.eye(len(patterns))
    gains = (torch.linalg.inv(gram) @ cross.double()).to(cross.dtype)
    traces = covariances.diagonal(dim1=1, dim2=2).sum(1) - (gains * cross).sum((1, 2))
    through = gains @ covariances - gains @ cross.mT @ gains
    rise = 2 * slope**2 * sums.abs().mean() * sums.sign() / len(patterns)
    by_noise = weights @ gains.square().sum((1, 2)) * rise
    return weights @ traces, by_noise - 2 * torch.einsum("j,jmp->mp", weights, through)


def mmse_design(
    mixture: Mixture, count: int, entries: Entries, noise: Noise, seconds: float, seed: int = 0
) -> Tensor:
    """Projected gradient descent from uniform random patterns (count, pixels), within `seconds`.

    Binary entries are pushed apart more and more, and the last steps are at the rounded patterns.
    """
    low, high = bounds(entries)
    generator = torch.Generator().manual_seed(seed)
    patterns = torch.empty(count, mixture.covariances.shape[1]).uniform_(
        low, high, generator=generator
    )
    optimiser = torch.optim.Adam([patterns], betas=(0.9, 0.9), eps=1e-12)
    best, least, started = None, math.inf, time.monotonic()
    with progress("Designing") as report:
        for step in range(_MOST_STEPS):
            if (done := max(step / _MOST_STEPS, (time.monotonic() - started) / seconds)) >= 1:
                break
            final = done >= _ROUNDING_FROM
            trial = rounded(patterns, entries) if final else patterns
            error, patterns.grad = error_and_gradient(trial, mixture, noise)
            if final and error < least:
                best, least = trial, float(error)
            optimiser.param_groups[0]["lr"] = _RATE * (high - low) * (1 - done)
            optimiser.step()
            if entries != "grey":
                patterns += _RATE * done * (patterns - (low + high) / 2)
            patterns.clamp_(low, high)
            report(done, "")
    return rounded(patterns, entries) if best is None else best
