"""A mixture's estimators, as a module that exports to ONNX."""

import torch
from torch import Tensor, nn

from spc_hw.arrays import Shape
from spc_training.design.mixture import Mixture
from spc_training.design.settings import Estimator
from spc_training.sensing import join

_SPREADS = torch.logspace(-4.5, -1, 15, dtype=torch.float64)
"""The noise levels to choose from, as shares of a white block's largest measurement."""


class MixtureDecoder(nn.Module):
    """Measurements (batch, rows, columns, M) to pictures, with one Wiener estimate a component.

    The piecewise linear estimator keeps the most probable, and the posterior mean weighs them all.
    The noise level is the one that makes the whole picture's measurements most probable.
    """

    directions: Tensor
    gains: Tensor
    variances: Tensor
    noises: Tensor
    log_weights: Tensor

    def __init__(self, patterns: Tensor, block: Shape, mixture: Mixture, kind: Estimator) -> None:
        super().__init__()
        self._block, self._kind = block, kind
        cross = patterns.double() @ mixture.covariances.double()
        variances, directions = torch.linalg.eigh(cross @ patterns.double().T)
        buffers = {
            "directions": directions.permute(1, 0, 2).flatten(1),
            "gains": (directions.mT @ cross).flatten(0, 1),
            "variances": variances.clamp(min=0)[:, None],
            "noises": (_SPREADS * patterns.abs().sum(1).max().clamp(min=1e-6)) ** 2,
            "log_weights": mixture.weights.log()[:, None, None],
        }
        for name, values in buffers.items():
            self.register_buffer(name, values.float().contiguous())

    def forward(self, measurements: Tensor) -> Tensor:
        """Inside, the axes are picture, component, block, and direction or noise level."""
        turned = measurements.flatten(1, 2) @ self.directions
        turned = torch.unflatten(turned, 2, (len(self.variances), -1)).transpose(1, 2)
        energies = turned.square()
        fits = self._evidence(energies, self.variances + self.noises[:, None]).amax(1).sum(1)
        noise = (fits.softmax(1) @ self.noises[:, None])[..., None, None]
        totals = self.variances + noise
        evidence = self._evidence(energies, totals)
        if self._kind == "mean":
            shares = evidence.softmax(1)
        else:
            components = torch.arange(len(self.variances))[:, None, None]
            shares = (evidence.argmax(1, keepdim=True) == components).float()
        blocks = (turned / totals * shares).transpose(1, 2).flatten(2) @ self.gains
        return join(blocks.reshape(*measurements.shape[:3], -1), self._block).clamp(0, 1)

    def _evidence(self, energies: Tensor, totals: Tensor) -> Tensor:
        """The log probability of each block and component, under each row of `totals`."""
        misfits = energies @ totals.reciprocal().mT + totals.log().sum(-1).unsqueeze(-2)
        return self.log_weights - misfits / 2
