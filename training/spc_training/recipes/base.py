"""What the training loop asks of a recipe."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from spc_hw.calibration import Calibration
from spc_hw.data import Dataset
from spc_hw.operators import Blocks, Matrix, Operator
from spc_hw.patterns import PatternSet
from spc_training.camera import Camera
from spc_training.networks.base import Network
from spc_training.priors import prior_divergence
from spc_training.recipes.varying import tumbled
from spc_training.rigs import MeasuredRig, RigModel
from spc_training.sensing import LearnedSensing, Sensing
from spc_training.settings import TrainingSettings

_FIRST_RHO_SHARE = 1e-4


class Recipe(ABC):
    default_minutes = math.inf
    default_epochs = math.inf
    default_binarise: str
    freeze_at: float
    """The share of the budget after which the patterns are final."""
    optimisers: list[torch.optim.Optimizer]

    def __init__(
        self,
        dataset: Dataset,
        settings: TrainingSettings,
        device: torch.device,
        network: Network | None = None,
        fixed: PatternSet | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        """`network` replaces the recipe's own, and `fixed` patterns are not learned."""
        self.dataset, self.settings = dataset, settings
        self.block = fixed.block.shape if fixed and fixed.block else settings.block_shape
        self.pixels = math.prod(self.block or dataset.shape)
        """Those of one pattern."""
        self.classes = len(dataset.class_names or []) if settings.task == "classify" else 0
        self.count = (fixed.block or fixed).count if fixed else settings.count_for(self.pixels)
        self.fixed, self.learns_patterns = fixed, fixed is None
        sensing = self._sensing()
        self.calibration = calibration
        rig = RigModel(settings.noise, self.pixels, settings.relative_noise)
        if calibration:
            signed = fixed.kind != "0/1" if fixed else settings.entries != "01"
            rig = MeasuredRig(calibration, dataset.shape, self.count, signed)
        self.camera = Camera(sensing, network or self._network(), rig).to(device)
        self.camera.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = self._optimisers()

    @property
    def batch(self) -> int:
        return 32

    @property
    def steps_per_pattern_step(self) -> int:
        return 1

    def _sensing(self) -> Sensing:
        if fixed := self.fixed:
            rows = fixed.block.flat if fixed.block else fixed.matrix
            return Sensing(torch.from_numpy(rows), self.block)
        soft = (self.settings.binarise or self.default_binarise) == "penalty"
        return LearnedSensing(self._start(), self.settings.entries, soft, self.block)

    def learned(self) -> Operator:
        """The patterns as they stand."""
        if self.fixed:
            return self.fixed.operator
        values = self.camera.sensing().detach().cpu().numpy()
        matrix = Matrix(values.reshape(-1, *(self.block or self.dataset.shape)))
        return Blocks(matrix, self.dataset.shape) if self.block else matrix

    @abstractmethod
    def _start(self) -> Tensor:
        """The latent values (count, pixels) of the first patterns."""

    @abstractmethod
    def _network(self) -> Network: ...

    @abstractmethod
    def _optimisers(self) -> list[torch.optim.Optimizer]: ...

    def design(self, most_steps: float, time_spent: Callable[[], float]) -> Iterator[None]:
        """Improve the patterns, step by step, before the decoder learns.

        `time_spent` gives the share that is gone of the time for this.
        """
        return iter(())

    def settle(self, done: float) -> None:  # noqa: B027
        """Make any choice that is due when the share `done` of the budget is spent."""

    def learns_now(self, done: float, step: int) -> bool:
        """Whether the patterns learn in this step."""
        in_time = self.learns_patterns and done < self.freeze_at
        return in_time and step % self.steps_per_pattern_step == 0

    def augment(self, scenes: Tensor, learn: bool) -> Tensor:
        return tumbled(scenes) if self.settings.tumble else scenes

    @abstractmethod
    def loss(self, outputs: list[Tensor], scenes: Tensor, labels: Tensor | None) -> Tensor: ...

    def regularisation(self, scenes: Tensor, measurements: Tensor, done: float) -> Tensor:
        """The prior and the penalty, when the share `done` of the patterns' learning is over."""
        settings = self.settings
        # What patterns of unit length would measure, so that one prior suits every size.
        scaled = measurements.flatten(0, -2) / math.sqrt(self.pixels)
        prior = prior_divergence(scaled, settings.prior, settings.prior_mean, settings.prior_spread)
        rho: float = settings.rho * _FIRST_RHO_SHARE ** (1 - done)
        return settings.prior_weight * prior + rho * self.camera.sensing.penalty()

    @abstractmethod
    def set_rates(self, done: float, step: int) -> None:
        """Schedule the optimisers for `step`, at which the share `done` of the budget is spent."""
