"""The default recipe with a convolutional decoder, for blocks and for the standard transforms."""

from functools import cached_property

from torch import Tensor

from spc_hw.operators.blocks import cut
from spc_training.networks.base import Network
from spc_training.networks.local import LocalRefiner
from spc_training.networks.projections import (
    BlockProjection,
    TransformProjection,
    TransformSensing,
)
from spc_training.recipes.default import DefaultRecipe
from spc_training.recipes.losses import log_error
from spc_training.sensing import Sensing
from spc_training.statistics import LinearModel

_CROP_FLOOR = 1e-3
"""A crop's error counts less once it is well below that of a whole picture, as for the sky."""
_PIXELS_PER_STEP = 2**16
_SAMPLE_PIXELS = 2**24


class BlockRecipe(DefaultRecipe):
    pattern_rate = 0.008

    @property
    def batch(self) -> int:
        return 16

    @property
    def steps_per_pattern_step(self) -> int:
        return 4

    @cached_property
    def _linear(self) -> LinearModel:
        assert self.block
        scenes = self.dataset.training
        some = scenes[:: max(scenes.size // _SAMPLE_PIXELS // 2, 1)]
        return LinearModel(cut(some, self.block).reshape(-1, *self.block), None, self.settings)

    def _network(self) -> Network:
        assert self.block
        fold = next((n for n in (4, 3) if not (self.block[0] % n or self.block[1] % n)), 0)
        return LocalRefiner(
            BlockProjection(self._linear),
            fold or 4,
            not fold,
            stages=4,
            width=48,
        )

    def loss(self, outputs: list[Tensor], scenes: Tensor, labels: Tensor | None) -> Tensor:
        return log_error(outputs[0], scenes, _CROP_FLOOR)


class TransformRecipe(DefaultRecipe):
    @property
    def batch(self) -> int:
        return max(_PIXELS_PER_STEP // self.pixels, 2)

    def _sensing(self) -> Sensing:
        return TransformSensing(self.learned())

    def _network(self) -> Network:
        scenes, spread = self.dataset.training, self.settings.noise * self.pixels
        some = scenes[:: max(scenes.size // _SAMPLE_PIXELS, 1)]
        projection = TransformProjection(self.learned(), some, spread)
        padded = any(side % 4 for side in self.dataset.shape)
        return LocalRefiner(projection, 4, padded, stages=2, width=32)
