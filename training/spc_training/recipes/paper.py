"""The recipe of Jacome et al. docs/training.md lists what the paper leaves open."""

import torch
from torch import Tensor
from torch.nn import functional

from spc_training.networks.base import BackProjected, Network
from spc_training.networks.paper import UNet, fully_connected, mobilenet_v2
from spc_training.recipes.base import Recipe

_RATE = 1e-3
_HALVE_EVERY = 0.4  # 40 of 100 epochs
_SHORT_RUN_STEPS = 10_000


class PaperRecipe(Recipe):
    default_epochs = 100.0
    default_binarise = "penalty"
    freeze_at = 0.9

    def _start(self) -> Tensor:
        return torch.empty(self.count, self.pixels).uniform_(-1, 1)

    def _network(self) -> Network:
        shape = self.dataset.shape
        if self.classes:
            return BackProjected(mobilenet_v2(self.classes), shape)
        dense = self.settings.entries == "dense"
        return BackProjected(fully_connected(shape) if dense else UNet(), shape)

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        parts = (self.camera.network, self.camera.sensing)
        groups = [{"params": list(part.parameters())} for part in parts]
        return [torch.optim.Adam(groups, eps=1e-7, fused=True)]  # Keras's default

    def loss(self, outputs: list[Tensor], scenes: Tensor, labels: Tensor | None) -> Tensor:
        if labels is not None:
            return functional.cross_entropy(outputs[0], labels)
        # In percent it is near 1, like the other losses, so the prior's weight means the same.
        return 100 * functional.mse_loss(outputs[0], scenes)

    def set_rates(self, done: float, step: int) -> None:
        network, patterns = self.optimisers[0].param_groups
        network["lr"] = _RATE / 2 ** (done // _HALVE_EVERY)
        # In a run of a few epochs, steps of this size could not carry an entry to ±1.
        patterns["lr"] = network["lr"] * max(_SHORT_RUN_STEPS * done / max(step, 1), 1)
