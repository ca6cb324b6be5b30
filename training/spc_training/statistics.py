"""Second-order statistics of scenes, and the Wiener estimate that follows from them."""

import math

import torch
from torch import Tensor, nn

from spc_hw.linear import dct_matrix

GAIN_NOISE = 0.003
"""Relative error of each measurement, as flicker and drift cause it."""
_MOST_SCENES = 2**14
_MOST_PIXELS = 2**26
_MOST_COMPONENTS = 512
_MOST_COMPONENT_VALUES = 2**20


class SecondMoment(nn.Module):
    """C = E[x xᵀ] over scenes x, as a few principal components plus a diagonal in the DCT.

    The full matrix is never formed. The diagonal also keeps C well conditioned when there are
    few scenes. No mean is taken out, so estimates are linear and no light gives a black picture.
    """

    components: Tensor
    spectrum: Tensor
    row_dct: Tensor
    column_dct: Tensor

    def __init__(self, scenes: Tensor) -> None:
        super().__init__()
        count, rows, columns = scenes.shape
        pixels = rows * columns
        self.shape = (rows, columns)
        self.register_buffer("row_dct", torch.from_numpy(dct_matrix(rows)).float())
        self.register_buffer("column_dct", torch.from_numpy(dct_matrix(columns)).float())

        sample = scenes[torch.randperm(count)[: min(_MOST_SCENES, _MOST_PIXELS // pixels)]].flatten(
            1
        )
        rank = min(
            len(sample) // 8, pixels // 2, _MOST_COMPONENTS, _MOST_COMPONENT_VALUES // pixels
        )
        _, strengths, directions = torch.svd_lowrank(sample, q=max(rank, 1), niter=2)
        self.register_buffer("components", (directions * strengths).T / math.sqrt(len(sample)))
        rest = sample - sample @ directions @ directions.T
        self.register_buffer("spectrum", self._to_dct(rest).square().mean(0) + 1e-7)

    def _to_dct(self, vectors: Tensor) -> Tensor:
        return self.row_dct @ vectors.reshape(-1, *self.shape) @ self.column_dct.T

    def _from_dct(self, coefficients: Tensor) -> Tensor:
        return (self.row_dct.T @ coefficients @ self.column_dct).flatten(1)

    def forward(self, vectors: Tensor) -> Tensor:
        """`vectors` (count, pixels) times C."""
        principal = vectors @ self.components.T @ self.components
        return principal + self._from_dct(self._to_dct(vectors) * self.spectrum)

    def energy(self) -> Tensor:
        """The trace of C."""
        return self.components.square().sum() + self.spectrum.sum()

    def leading(self, count: int) -> Tensor:
        """Orthonormal rows that span about the `count` strongest directions of C."""
        basis = torch.randn(count, self.components.shape[1])
        for _ in range(6):
            basis = torch.linalg.qr(self(basis).T).Q.T
        return basis

    def wiener(self, patterns: Tensor, noise: float) -> tuple[Tensor, Tensor]:
        """The best linear decoder for y = P x + n, and the mean squared error that it leaves.

        Returns W = (P C Pᵀ + N)⁻¹ P C with shape (count, pixels), for x ≈ y W. Each measurement
        has additive noise of spread `noise`, and a gain error of spread `GAIN_NOISE`.
        """
        cross = self(patterns)
        gram = cross @ patterns.T
        gram = gram + torch.diag(noise**2 + GAIN_NOISE**2 * gram.diagonal())
        gain = torch.linalg.inv(gram.double()).float() @ cross
        return gain, (self.energy() - (gain * cross).sum()) / patterns.shape[1]
