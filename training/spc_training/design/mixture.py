"""A Gaussian mixture prior over blocks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from spc_hw.errors import SpcError
from spc_hw.progress import track

_ROUNDS = 20
_JUDGED_DIRECTIONS = 80
_FLOOR = 1e-6
_BLOCKS_PER_COMPONENT = 10


@dataclass(frozen=True)
class Mixture:
    """Σⱼ πⱼ N(0, Σⱼ). With no means, estimates are in proportion to the light."""

    weights: Tensor
    """(components,)"""
    covariances: Tensor
    """(components, pixels, pixels)"""
    level: float
    """The mean brightness."""


def fit_mixture(blocks: Tensor, components: int, seed: int = 0) -> Mixture:
    """Expectation-maximisation on blocks (count, pixels), with each block in one component.

    The components describe a block's detail. All share one wide prior for its mean level.
    """
    count = len(blocks)
    if count < _BLOCKS_PER_COMPONENT * components:
        raise SpcError(
            f"{count} blocks are too few for {components} components. Give more pictures."
        )
    levels = blocks.mean(1, keepdim=True)
    detail = blocks - levels
    overall = detail.T @ detail / count
    # The strongest directions tell the components apart, at a tenth of the cost of them all.
    judged = detail @ torch.linalg.eigh(overall).eigenvectors[:, -_JUDGED_DIRECTIONS:]
    members = _first_members(judged, components, torch.Generator().manual_seed(seed))
    for _ in track(range(_ROUNDS), "Fitting the mixture"):
        weights, covariances = _moments(judged, members, components)
        roots = torch.linalg.cholesky(covariances.double())
        costs = [
            (judged @ whitener.T).square_().sum(1) for whitener in torch.linalg.inv(roots).float()
        ]
        offsets = 2 * roots.diagonal(dim1=1, dim2=2).log().sum(1) - 2 * weights.log()
        members = (torch.stack(costs, 1) + offsets.float()).argmin(1)
    weights, covariances = _moments(detail, members, components)
    return Mixture(weights, covariances + levels.square().mean(), float(levels.mean()))


def _first_members(judged: Tensor, components: int, generator: torch.Generator) -> Tensor:
    """By contrast, and among blocks of about one contrast by the likeness of their detail."""
    bands = max(round(components**0.5), 1)
    band = judged.norm(dim=1).argsort().argsort() * bands // len(judged)
    # Busy blocks get more components, as they have more to tell apart.
    band_of = ((torch.arange(components) + 0.5) / components).pow(0.5).mul(bands).long()
    seeds = judged[torch.randperm(len(judged), generator=generator)[:components]]
    likeness = (judged @ torch.nn.functional.normalize(seeds).T).abs()
    apart = (band[:, None] - band_of).abs()
    return likeness.masked_fill(apart > apart.amin(1, keepdim=True), -1).argmax(1)


def _moments(rows: Tensor, members: Tensor, components: int) -> tuple[Tensor, Tensor]:
    """Each component's share, and its covariance, drawn a little to the overall shape."""
    size = rows.shape[1]
    sums = torch.stack([(own := rows[members == n]).T @ own for n in range(components)])
    counts = torch.bincount(members, minlength=components).float()
    overall = sums.sum(0) / (sums.sum(0).trace() + _FLOOR)
    energies = sums.diagonal(dim1=1, dim2=2).sum(1) / counts.clamp(min=1)
    prior = size / 4  # worth so many blocks
    covariances = (sums + prior * energies[:, None, None] * overall) / (counts + prior)[
        :, None, None
    ]
    return (counts + 1) / (counts + 1).sum(), covariances + _FLOOR * torch.eye(size)
