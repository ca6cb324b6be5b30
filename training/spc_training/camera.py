"""Patterns and decoder as one differentiable camera."""

import torch
from torch import Tensor, nn

from spc_training.networks.base import BoundDecoder, Network
from spc_training.rigs import RigModel
from spc_training.sensing import Sensing


class Camera(nn.Module):
    def __init__(self, sensing: Sensing, network: Network, rig: RigModel) -> None:
        super().__init__()
        self.sensing, self.network, self.rig = sensing, network, rig
        self._bound: dict[bool, list[Tensor]] = {}

    def forward(
        self, scenes: Tensor, learn: bool, final: bool, bfloat16: bool = False
    ) -> tuple[list[Tensor], Tensor]:
        """The outputs for noisy measurements of `scenes`, and the measurements with no noise.

        The patterns get a gradient only if they `learn`. They are rounded if they are `final`.
        """
        patterns, *prepared = self._prepare(final) if learn else self._bind(final)
        measurements = self.sensing.measure(patterns, scenes)
        noisy = self.rig(measurements, scenes)
        with torch.autocast("cuda" if scenes.is_cuda else "cpu", torch.bfloat16, bfloat16):
            outputs = self.network.training_outputs(noisy, *prepared)
        return [output.float() for output in outputs], measurements

    def finished(self) -> tuple[Tensor, BoundDecoder]:
        """The patterns (count, pixels) as they would act if saved now, and the decoder for them."""
        patterns, *prepared = self._bind(final=True)
        return patterns, BoundDecoder(self.network, prepared)

    def patterns_changed(self) -> None:
        self.sensing.confine()
        self._bound.clear()

    def _prepare(self, final: bool) -> list[Tensor]:
        self._bound.clear()  # two sets of large patterns would double the memory
        patterns = self.rig.lit(self.sensing(final))
        return [patterns, *self.network.prepare(patterns)]

    @torch.no_grad()
    def _bind(self, final: bool) -> list[Tensor]:
        final = final or not self.sensing.soft
        if final not in self._bound:
            self._bound[final] = self._prepare(final)
        return self._bound[final]
