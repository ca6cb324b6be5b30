"""Muon: momentum whose update of each weight matrix is made orthogonal.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which most CPUs have to emulate.
This one takes convolution kernels too, and handles all those of one shape in one float32 batch.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.775, 2.0315)  # Keller Jordan's Newton-Schulz coefficients
_MOMENTUM = 0.95


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each (rows, columns) matrix near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    a, b, c = _QUINTIC
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        shapes: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for kernel in kernels:
            shapes[kernel.shape].append(kernel)
        groups = [{"params": group} for group in shapes.values()]
        super().__init__(groups or [{"params": []}], {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels, rate = [k for k in group["params"] if k.grad is not None], group["lr"]
            if not kernels:
                continue
            gradients = torch.stack([kernel.grad.flatten(1) for kernel in kernels])
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalise(gradients.lerp_(momentum, _MOMENTUM))
            for kernel, update in zip(kernels, updates, strict=True):
                kernel.mul_(1 - rate * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=rate)
