"""The linear parts of `LocalRefiner`. Neither builds the matrix of a whole picture."""

import torch
from torch import Tensor, nn

from spc_hw.arrays import Floats
from spc_hw.operators import Operator, Separable
from spc_hw.operators.separable import Mixing
from spc_training.networks.base import exact
from spc_training.networks.local import Projection
from spc_training.sensing import Sensing, cut, join
from spc_training.statistics import LinearModel

_LEFT_SHARE = 0.3
"""About how much of a measurement's power a stage leaves unexplained."""


class BlockProjection(Projection):
    """Each block's own Wiener estimate."""

    def __init__(self, linear: LinearModel) -> None:
        super().__init__()
        self.linear = linear

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        return [patterns, self.linear.wiener(patterns)[0]]

    def estimate(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        return join(exact(measurements, prepared[1]), self.linear.shape)

    def misfit(self, measurements: Tensor, pictures: Tensor, *prepared: Tensor) -> Tensor:
        predicted = exact(cut(pictures, self.linear.shape), prepared[0].T)
        return self.estimate(measurements - predicted, *prepared)


class _Mixing(nn.Module):
    places: Tensor
    weights: Tensor

    def __init__(self, mixing: Mixing) -> None:
        super().__init__()
        self.register_buffer("places", torch.from_numpy(mixing.places), persistent=False)
        self.register_buffer("weights", torch.from_numpy(mixing.weights), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        terms: list[Tensor] = [
            values.index_select(1, places) * weights
            for places, weights in zip(self.places, self.weights, strict=True)
        ]
        return sum(terms[1:], terms[0])


class TransformSensing(Sensing):
    """Hadamard or Fourier patterns through their fast transform, or a raster's pixels."""

    down: Tensor
    across: Tensor

    def __init__(self, operator: Operator) -> None:
        super().__init__(torch.zeros(0, operator.pixels))
        self._shape, self._raster = operator.shape, not isinstance(operator, Separable)
        if isinstance(operator, Separable):
            self.register_buffer("down", torch.from_numpy(operator.down), persistent=False)
            self.register_buffer("across", torch.from_numpy(operator.across), persistent=False)
            self.mixing, self.unmixing = _Mixing(operator.mixing), _Mixing(operator.unmixing)

    def measure(self, patterns: Tensor, scenes: Tensor) -> Tensor:
        if self._raster:
            return scenes.flatten(1)
        values: Tensor = self.mixing(exact(self.down, exact(scenes, self.across.T)).flatten(1))
        return values

    def adjoint(self, values: Tensor) -> Tensor:
        if self._raster:
            return values.reshape(-1, *self._shape)
        coefficients = self.unmixing(values).reshape(-1, len(self.down), len(self.across))
        return exact(self.down.T, exact(coefficients, self.across))


class TransformProjection(Projection):
    """The inverse transform, with each measurement trusted as far as it stands out of the noise."""

    first_gains: Tensor
    later_gains: Tensor

    def __init__(self, operator: Operator, scenes: Floats, spread: float) -> None:
        """`spread` is that of the noise on a measurement."""
        super().__init__()
        self.transform = TransformSensing(operator)
        power = torch.from_numpy(operator.forward(scenes)).square().mean(0) + 1e-12
        strengths = torch.tensor(operator.strengths if isinstance(operator, Separable) else 1)
        for name, signal in (("first_gains", power), ("later_gains", _LEFT_SHARE * power)):
            self.register_buffer(name, signal / (signal + spread**2) / strengths)

    def estimate(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        return self.transform.adjoint(measurements * self.first_gains)

    def misfit(self, measurements: Tensor, pictures: Tensor, *prepared: Tensor) -> Tensor:
        predicted = self.transform.measure(self.transform.latent, pictures)
        return self.transform.adjoint((measurements - predicted) * self.later_gains)
