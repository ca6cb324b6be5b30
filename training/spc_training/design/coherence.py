"""Patterns of low average coherence with the DCT."""

import numpy as np
import torch
from torch import Tensor

from spc_hw.arrays import Shape
from spc_hw.linear import dct_matrix
from spc_hw.progress import track
from spc_training.design.entries import bounds, rounded
from spc_training.design.settings import Entries

_STEPS = 2000
_FIRST_RATE = 1e-4
_FREE_STEPS = 100
"""With few patterns the first steps raise the coherence, and rejecting them ends the descent."""


def dct_basis(block: Shape) -> Tensor:
    """Ψ, with one basis function in each column."""
    return torch.from_numpy(np.kron(*map(dct_matrix, block)).T).float()


def average_coherence(sensing: Tensor) -> float:
    """The mean size of the off-diagonal entries in the normalised Gram matrix of D = Φ Ψ."""
    columns = torch.nn.functional.normalize(sensing, dim=0)
    size = columns.shape[1]
    return float(((columns.T @ columns).abs().sum() - size) / (size * (size - 1)))


def coherence_design(block: Shape, count: int, entries: Entries, seed: int = 0) -> Tensor:
    """From uniform random patterns: D ← D − η D (DᵀD − I), and then Φ is clipped.

    A step that raises the average coherence is rejected, and η is halved. Binary entries are
    those on either side of each pattern's median at the end.
    """
    basis, (low, high) = dct_basis(block), bounds(entries)
    generator = torch.Generator().manual_seed(seed)
    patterns = torch.empty(count, len(basis)).uniform_(low, high, generator=generator)
    rate, least = _FIRST_RATE, average_coherence(patterns @ basis)
    for step in track(range(_STEPS), "Designing"):
        # Ψ is orthogonal, so the step in D is this one in Φ.
        trial = (patterns - rate * (patterns @ patterns.T @ patterns - patterns)).clamp(low, high)
        if (coherence := average_coherence(trial @ basis)) > least and step >= _FREE_STEPS:
            rate /= 2
        else:
            patterns, least = trial, coherence
    if entries == "grey":  # coherence has no scale, and brighter masks waste less light
        return rounded(patterns / patterns.max(), entries)
    return torch.where(patterns > patterns.median(1, keepdim=True).values, high, low)
