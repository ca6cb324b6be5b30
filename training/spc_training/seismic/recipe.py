"""How a receiver mask and its decoder learn."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from spc_hw.data import Dataset
from spc_training.networks.base import Network
from spc_training.priors import prior_divergence
from spc_training.recipes.default import DefaultRecipe
from spc_training.seismic.masks import Rules
from spc_training.seismic.networks import DipRestorer, PaperRestorer
from spc_training.seismic.sensing import Receivers
from spc_training.settings import TrainingSettings
from spc_training.validation import validate

_FLOOR = 0.03
"""A window that is restored to 15 dB adds little to a gather's error."""
_DOUBT_WEIGHT = 3.0
_LEAST_GAIN_DB = 0.1
_MASK_FROM = 0.2
"""A decoder that has not learned yet would have the quiet traces dropped, however many in a row."""


class SurveyRecipe(DefaultRecipe):
    """Its scenes are windows (time, receivers) of gathers, in [0, 1] with no amplitude at 0.5."""

    default_minutes = 5.0
    freeze_at = 0.6
    pattern_rate = 0.012

    def __init__(
        self,
        dataset: Dataset,
        settings: TrainingSettings,
        device: torch.device,
        rules: Rules,
        mask: str,
    ) -> None:
        start = rules.fixed("even" if mask == "learned" else mask, settings.seed)
        self.receivers = Receivers(rules, start, mask == "learned")
        super().__init__(dataset, settings, device)
        self.learns_patterns = mask == "learned"

    @property
    def batch(self) -> int:
        return 4 if self.settings.recipe == "paper" else 16

    @property
    def steps_per_pattern_step(self) -> int:
        return 1

    def _sensing(self) -> Receivers:
        return self.receivers

    def _network(self) -> Network:
        return PaperRestorer() if self.settings.recipe == "paper" else DipRestorer()

    def design(self, most_steps: float, time_spent: Callable[[], float]) -> Iterator[None]:
        return iter(())

    def augment(self, scenes: Tensor, learn: bool) -> Tensor:
        """Either polarity, the pairs that `Receivers` needs, and the last quarter mirrored."""
        flipped = torch.rand(len(scenes), 1, 1, device=scenes.device) < 0.5
        scenes = torch.where(flipped, 1 - scenes, scenes)
        if quarter := len(scenes) // 4:
            if learn:
                scenes[quarter : 2 * quarter] = scenes[:quarter]
            scenes[-quarter:] = scenes[-quarter:].flip(2)
        return scenes

    def learns_now(self, done: float, step: int) -> bool:
        return done >= _MASK_FROM and super().learns_now(done, step)

    @torch.no_grad()
    def settle(self, done: float) -> None:
        """Go back to the even mask, unless the learned one does better on the held-out shots."""
        if not self.learns_patterns or done < self.freeze_at or self.receivers.settled:
            return
        receivers, merits = self.receivers, []
        candidates = receivers.start, receivers().clone()
        for mask in candidates:
            receivers.latent.copy_(mask)
            self.camera.patterns_changed()
            merits.append(validate(self).merit)
        receivers.latent.copy_(candidates[merits[1] > merits[0] + _LEAST_GAIN_DB])
        receivers.settled.fill_(True)
        self.camera.patterns_changed()

    def set_rates(self, done: float, step: int) -> None:
        super().set_rates(done, step)
        self.optimisers[1].param_groups[1]["lr"] = self.pattern_rate

    def loss(self, outputs: list[Tensor], scenes: Tensor, labels: Tensor | None) -> Tensor:
        energies = (scenes - 0.5).square().mean((1, 2))
        errors = (outputs[0] - scenes).square().mean(1) / energies[:, None]
        return (errors.mean(1) + _FLOOR).log().mean() - self.receivers.gain(errors)

    def regularisation(self, scenes: Tensor, measurements: Tensor, done: float) -> Tensor:
        """The prior is on each receiver's amplitudes times its chance of being kept."""
        settings, receivers = self.settings, self.receivers
        values = (scenes * receivers.latent).flatten(0, 1)
        prior = prior_divergence(values, settings.prior, settings.prior_mean, settings.prior_spread)
        penalties = settings.rho * receivers.penalty() + _DOUBT_WEIGHT * done**4 * receivers.doubt()
        return settings.prior_weight * prior + penalties
