"""Muon: momentum whose update of each convolution is made orthogonal.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which most CPUs have to emulate.
This one takes convolution kernels and handles all those of one shape in one float32 batch.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_QUINTIC = (3.4445, -4.775, 2.0315)  # Keller Jordan's Newton-Schulz coefficients
_MOMENTUM = 0.95


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each (rows, columns) matrix near to 1."""
    a, b, c = _QUINTIC
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = a * matrices + (b * gram + c * gram @ gram) @ matrices
    return matrices


class Muon:
    def __init__(self, kernels: Iterable[nn.Parameter], weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._groups: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for kernel in kernels:
            self._groups[kernel.shape].append(kernel)
        self._momenta = {
            shape: group[0].new_zeros(len(group), shape[0], shape[1:].numel())
            for shape, group in self._groups.items()
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for shape, group in self._groups.items():
            gradients = torch.stack([k.grad.flatten(1) for k in group if k.grad is not None])
            momentum = self._momenta[shape].lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalise(gradients.lerp(momentum, _MOMENTUM))
            for kernel, update in zip(group, updates, strict=True):
                kernel.mul_(1 - rate * self._weight_decay).sub_(update.view(shape), alpha=rate)
