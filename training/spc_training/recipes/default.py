"""Our recipe: design the patterns for a linear decoder, then learn them with a small network."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from spc_training.muon import Muon
from spc_training.networks.base import Network
from spc_training.networks.classifier import Classifier
from spc_training.networks.refiner import Refiner
from spc_training.recipes.base import Recipe
from spc_training.recipes.losses import log_error
from spc_training.recipes.varying import own_scenes, varied
from spc_training.statistics import LinearModel

_SMALL_PIXELS = 32 * 32
_SMALL_MATRIX = 2**21
_DESIGN_STEPS = 300
_DESIGN_RATE = 0.03
_KERNEL_RATE, _OTHER_RATE = 0.025, 0.003
_WEIGHT_DECAY, _CLASSIFIER_WEIGHT_DECAY = 0.02, 0.1
_PICTURE_WEIGHT = 0.5
_WARM_UP_STEPS = 30
_SHORT_RUN_STEPS = 2000
_DECAY_SHARE = 0.7


class DefaultRecipe(Recipe):
    default_minutes = 10.0
    default_binarise = "sign"
    freeze_at = 0.7
    pattern_rate = 0.03

    @property
    def batch(self) -> int:
        return 128 if self.classes else 64 if self.pixels <= _SMALL_PIXELS else 32

    @property
    def steps_per_pattern_step(self) -> int:
        """Working out the gain for many new patterns costs as much as several steps."""
        return 2 if self.pixels <= _SMALL_PIXELS else max(self.count // 50, 4)

    @cached_property
    def _linear(self) -> LinearModel:
        return LinearModel(self.dataset.training, self.dataset.enlarged_from, self.settings)

    def _start(self) -> Tensor:
        return 0.3 * self._linear.good_patterns(self.count)

    def _network(self) -> Network:
        if self.classes:
            return Classifier(self._linear, self.classes)
        if self.pixels <= _SMALL_PIXELS:
            return Refiner(self._linear, stages=6, channels=64, overview=True)
        # Each fit reads two matrices of the patterns' size, which must keep up with the DMD.
        small = self.count * self.pixels <= _SMALL_MATRIX
        return Refiner(self._linear, 5 if small else 3, channels=48, overview=False, fit_each=small)

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        network = self.camera.network
        kernels = network.kernels()
        others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
        groups = [{"params": others}, {"params": list(self.camera.sensing.parameters())}]
        return [
            Muon(kernels, _CLASSIFIER_WEIGHT_DECAY if self.classes else _WEIGHT_DECAY),
            torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True),
        ]

    def design(self, most_steps: float, time_spent: Callable[[], float]) -> Iterator[None]:
        if not self.learns_patterns:
            return
        sensing = self.camera.sensing
        linear = self._linear.to(sensing.latent.device)  # a network of one's own lacks it
        optimiser = torch.optim.Adam(sensing.parameters(), fused=True)
        steps = math.ceil(min(_DESIGN_STEPS, most_steps / self.steps_per_pattern_step))
        for step in range(steps):
            if (done := max(step / steps, time_spent())) >= 1:
                return
            optimiser.param_groups[0]["lr"] = _DESIGN_RATE * (1 - done)
            error = linear.wiener(linear.acting(self.camera.rig.lit(sensing())))[1]
            torch.autograd.backward(error.clamp(min=1e-7).log())
            optimiser.step()
            optimiser.zero_grad()
            self.camera.patterns_changed()
            yield

    def augment(self, scenes: Tensor, learn: bool) -> Tensor:
        scenes = super().augment(scenes, learn)
        return varied(scenes, self._linear.to(scenes.device)) if self.classes else scenes

    def loss(self, outputs: list[Tensor], scenes: Tensor, labels: Tensor | None) -> Tensor:
        if labels is None:
            return log_error(outputs[0], scenes)
        logits, *pictures = outputs
        own = own_scenes(len(labels))
        wanted = functional.one_hot(labels, self.classes).float()
        wanted[own:] = 1 / self.classes
        mistakes = functional.cross_entropy(logits, wanted, label_smoothing=0.1)
        errors = (log_error(picture[:own], scenes[:own]) for picture in pictures)
        return mistakes + _PICTURE_WEIGHT * sum(errors)

    def set_rates(self, done: float, step: int) -> None:
        # A long run does better with smaller steps.
        pace = min(_SHORT_RUN_STEPS * done / step, 1) ** 0.4 if step else 1
        rate = pace * min((step + 1) / _WARM_UP_STEPS, (1 - done) / _DECAY_SHARE, 1)
        muon, adam = self.optimisers
        for group in muon.param_groups:
            group["lr"] = _KERNEL_RATE * rate
        adam.param_groups[0]["lr"] = _OTHER_RATE * rate
        adam.param_groups[1]["lr"] = self.pattern_rate * pace * max(1 - done / self.freeze_at, 0)
