"""Second-order statistics of scenes, and the Wiener estimate that follows from them."""

import math

import torch
from torch import Tensor, nn

from spc_hw.arrays import Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.linear import dct_matrix
from spc_hw.resizing import resampler
from spc_training.networks.base import exact
from spc_training.rigs import GAIN_NOISE
from spc_training.settings import TrainingSettings

_ROUNDING = 2e-4  # as a gain error, what float32 does to a noise-free fit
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
        _, rows, columns = scenes.shape
        pixels = rows * columns
        self.shape = (rows, columns)
        self.register_buffer("row_dct", torch.from_numpy(dct_matrix(rows)).float())
        self.register_buffer("column_dct", torch.from_numpy(dct_matrix(columns)).float())

        sample = scenes.flatten(1)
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

    def level(self) -> Tensor:
        """The rms brightness of the scenes."""
        return (self.energy() / self.components.shape[1]).sqrt()

    def leading(self, count: int) -> Tensor:
        """Orthonormal rows: the first principal components, or if too few, the strongest waves."""
        if count <= len(self.components):
            return nn.functional.normalize(self.components[:count], eps=1e-20)
        power = self.spectrum + self._to_dct(self.components).square().sum(0)
        rows, columns = torch.unravel_index(power.flatten().topk(count).indices, self.shape)
        return (self.row_dct[rows, :, None] * self.column_dct[columns, None]).flatten(1)

    def summariser(self, count: int) -> Tensor:
        """Up to `count` rows that turn a scene of rms level 1 into numbers of about that size."""
        components = self.components[:count]
        strengths = components.norm(dim=1, keepdim=True).clamp(min=1e-3)
        # Half whitened: the weak directions are heard, and the strong ones still lead.
        return components.mul(strengths**-1.5 * self.level() / strengths.mean().sqrt())

    def wiener(self, patterns: Tensor, noise: float, share: float = 0) -> tuple[Tensor, Tensor]:
        """The best linear decoder for y = P x + n, and the mean squared error that it leaves.

        Returns W = (P C Pᵀ + N)⁻¹ P C with shape (count, pixels), for x ≈ y W. Each measurement
        has additive noise of spread `noise`, and unless that is 0, a gain error of `GAIN_NOISE`.
        `share` adds noise in proportion to the mean size of the measurements.
        """
        cross = self(patterns)
        gram = cross @ patterns.T
        relative = GAIN_NOISE if noise else _ROUNDING
        variance = noise**2 + (share * gram.diagonal().clamp(min=1e-12).sqrt().mean()) ** 2
        gram = gram + torch.diag(variance + relative**2 * gram.diagonal())
        gain = torch.linalg.inv(gram.double()).float() @ cross
        return gain, (self.energy() - (gain * cross).sum()) / patterns.shape[1]


class LinearModel(nn.Module):
    """The scenes' statistics at their own resolution, which is lower if they were enlarged.

    A decoder that works there has less to compute, and gets the enlargement exactly right.
    """

    down: Tensor
    across: Tensor

    def __init__(
        self, scenes: Floats, enlarged_from: Shape | None, settings: TrainingSettings
    ) -> None:
        super().__init__()
        count, rows, columns = scenes.shape
        self.shape = enlarged_from or (rows, columns)
        self._enlarged = self.shape != (rows, columns)
        self._noises = settings.noise * rows * columns, settings.relative_noise
        self.register_buffer("down", torch.tensor(resampler(self.shape[0], rows)))
        self.register_buffer("across", torch.tensor(resampler(self.shape[1], columns)))
        some = torch.randperm(count)[: min(_MOST_SCENES, _MOST_PIXELS // (rows * columns))]
        sample = torch.as_tensor(scenes[some.sort().values.numpy()], dtype=torch.float32)
        if not sample.any():
            raise SpcError("The scenes are all black.")
        self.moment = SecondMoment(self.shrink(sample))

    def shrink(self, scenes: Tensor) -> Tensor:
        """The inverse of `enlarge`."""
        return (
            self.down.pinverse() @ scenes @ self.across.pinverse().T if self._enlarged else scenes
        )

    def enlarge(self, scenes: Tensor) -> Tensor:
        """(batch, rows, columns) at this resolution to that of the patterns."""
        return exact(self.down, exact(scenes, self.across.T)) if self._enlarged else scenes

    def acting(self, patterns: Tensor) -> Tensor:
        """Patterns (count, pixels) as they act on scenes at this resolution."""
        if not self._enlarged:
            return patterns
        pictures = patterns.reshape(-1, len(self.down), len(self.across))
        return (self.down.T @ pictures @ self.across).flatten(1)

    def wiener(self, acting: Tensor) -> tuple[Tensor, Tensor]:
        return self.moment.wiener(acting, *self._noises)

    def good_patterns(self, count: int) -> Tensor:
        """Real-valued rows of unit spread that span about what is best for a linear decoder.

        Mixing the directions shares the light, and so the effect of noise, among the patterns.
        """
        leading = self.moment.leading(min(count, self.shape[0] * self.shape[1]))
        mixed = torch.linalg.qr(torch.randn(count, len(leading))).Q @ leading
        rows = self.enlarge(mixed.reshape(-1, *self.shape)).flatten(1)
        return rows / rows.std()
