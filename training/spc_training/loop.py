"""The training loop that every recipe shares."""

import math
import time
from dataclasses import asdict, dataclass
from functools import lru_cache
from threading import Event

import numpy as np
import torch
from torch import Tensor, nn

from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.progress import Report, console
from spc_training.checkpoints import Checkpoint, Tensors, optimiser_tensors, restore_optimiser
from spc_training.hardware import Hardware
from spc_training.interruption import deferred_interrupt
from spc_training.recipes.base import Recipe
from spc_training.validation import validate

CHECKPOINT_INTERVAL_S = 60.0
_DESIGN_SHARE = 0.1
_VALIDATIONS = 20


@dataclass
class Position:
    """How far a run has come. With the seed it fixes every later random number."""

    step: int = 0
    seconds: float = 0.0
    design_seconds: float = 0.0
    validated_step: int = 0
    validations: int = 0
    best_merit: float = -math.inf


class Trainer:
    """Trains a recipe's camera within a budget, and leaves it as at its best validation."""

    def __init__(
        self, recipe: Recipe, hardware: Hardware, checkpoint: Checkpoint | None = None
    ) -> None:
        self.recipe, self._hardware, self._checkpoint = recipe, hardware, checkpoint
        self._camera, self._settings = recipe.camera, recipe.settings
        settings, scenes = recipe.settings, len(recipe.dataset.training)
        # Ranks share one batch, so that their number changes the speed and not the result.
        self.batch = hardware.ranks * max((settings.batch or recipe.batch) // hardware.ranks, 2)
        minutes, epochs = settings.minutes or math.inf, settings.epochs or math.inf
        if minutes == epochs == math.inf:
            minutes, epochs = recipe.default_minutes, recipe.default_epochs
        self._budget_s, self._budget_steps = 60 * minutes, epochs * scenes / self.batch
        self.position = Position()
        self.finished = False
        self._best: Tensors = {}
        self._remark = ""

    def run(self, report: Report) -> None:
        """Ctrl-C ends the training early, and keeps what has been learned."""
        with deferred_interrupt() as interrupt:
            self._resume()
            self._started = time.monotonic() - self.position.seconds
            if not self.position.step:
                self._design(report, interrupt)
            self._learn(report, interrupt)
            if not self.finished:
                console.print("Stopping early, with the best result so far.")
            self._save()
        self._validate()
        self._camera.load_state_dict(self._best)
        self._camera.patterns_changed()

    def describe(self) -> dict[str, object]:
        """What was done, for the pattern file."""
        hardware, position = self._hardware, self.position
        return {
            "recipe": self._settings.recipe,
            "noise": self._settings.noise,
            "relative_noise": self._settings.relative_noise,
            "calibration": self.recipe.calibration and self.recipe.calibration.identity,
            "epochs": round(position.step * self.batch / len(self.recipe.dataset.training), 2),
            "minutes": round(position.seconds / 60, 1),
            "finished": self.finished,
            "accelerator": hardware.device.type,
            "precision": "bfloat16" if hardware.bfloat16 else "float32",
            "ranks": hardware.ranks,
            "threads": torch.get_num_threads(),
        }

    def _design(self, report: Report, interrupt: Event) -> None:
        def spent() -> float:
            return (time.monotonic() - self._started) / self._budget_s

        for _ in self.recipe.design(self._budget_steps, lambda: spent() / _DESIGN_SHARE):
            report(spent(), "designing patterns")
            if interrupt.is_set():
                break
        (self.position.design_seconds,) = self._hardware.largest(time.monotonic() - self._started)

    def _learn(self, report: Report, interrupt: Event) -> None:
        position, parallel = self.position, self._hardware.parallel(self._camera)
        self._camera.patterns_changed()
        learning_s = max(self._budget_s - position.design_seconds, 1e-9)
        save_at = time.monotonic() + CHECKPOINT_INTERVAL_S
        while True:
            now = time.monotonic()
            position.seconds, stop = self._hardware.largest(now - self._started, interrupt.is_set())
            spent = (position.seconds - position.design_seconds) / learning_s
            done = max(spent, position.step / self._budget_steps)
            self.finished = done >= 1
            if self.finished or stop:
                return
            if self._validation_is_due(done):
                position.validations = int(done * _VALIDATIONS) + 1
                position.validated_step = position.step
                self._validate()
            if now >= save_at:
                self._save()
                save_at = now + max(CHECKPOINT_INTERVAL_S, 20 * (time.monotonic() - now))
            report(done, self._remark)
            self._step(parallel, done)
            position.step += 1

    def _step(self, parallel: nn.Module, done: float) -> None:
        recipe, hardware, step = self.recipe, self._hardware, self.position.step
        seeds = np.random.SeedSequence([self._settings.seed, step, hardware.rank])
        hardware.seed(int(seeds.generate_state(1)[0]))
        recipe.settle(done)
        scenes, labels = self._take(step)
        final, learn = done >= recipe.freeze_at, recipe.learns_now(done, step)
        scenes = recipe.augment(scenes, learn)
        outputs, measurements = parallel(scenes, learn, final, hardware.bfloat16)
        loss = recipe.loss(outputs, scenes, labels)
        if learn:
            loss = loss + recipe.regularisation(scenes, measurements, done / recipe.freeze_at)
        torch.autograd.backward(loss)
        recipe.set_rates(done, step)
        for optimiser in recipe.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        if learn:
            self._camera.patterns_changed()

    def _take(self, step: int) -> tuple[Tensor, Tensor | None]:
        """This rank's share of the batch."""
        dataset, hardware = self.recipe.dataset, self._hardware
        count = max(len(dataset.training), self.batch)
        epoch, place = divmod(step, count // self.batch)
        batch = _shuffled(count, self._settings.seed, epoch)[place * self.batch :][: self.batch]
        numbers = batch[hardware.rank :: hardware.ranks] % len(dataset.training)
        scenes = torch.tensor(dataset.training[numbers], dtype=torch.float32).to(hardware.device)
        if not self.recipe.classes:
            return scenes, None
        labels = np.asarray(dataset.training_labels)[numbers]
        return scenes, torch.tensor(labels, dtype=torch.long, device=scenes.device)

    def _validation_is_due(self, done: float) -> bool:
        """Up to twenty times in a run, as long as that is a small part of the work."""
        position = self.position
        trained = (position.step - position.validated_step) * self.batch
        cheap = trained >= 5 * len(self.recipe.dataset.validation) or not position.step
        return cheap and done * _VALIDATIONS >= position.validations

    def _validate(self) -> None:
        score = validate(self.recipe)
        self._remark = f"validation {score}"
        if score.merit > self.position.best_merit:
            self.position.best_merit = score.merit
            self._best = {name: value.clone() for name, value in self._camera.state_dict().items()}

    def _save(self) -> None:
        if self._checkpoint and not self._hardware.rank:
            parts = {str(n): optimiser_tensors(o) for n, o in enumerate(self.recipe.optimisers)}
            parts |= {"camera": self._camera.state_dict(), "best": self._best}
            self._checkpoint.save(asdict(self.position), parts)

    def _resume(self) -> None:
        if (checkpoint := self._checkpoint) is None:
            return
        here = not self._hardware.rank and checkpoint.path.exists()
        content = self._hardware.from_first(checkpoint.path.read_bytes() if here else b"")
        if not content:
            return
        try:
            position, parts = checkpoint.parse(content)
        except SpcError:
            if checkpoint.overwrite:
                return
            raise
        try:
            self.position, self._best = Position(**position), parts["best"]
            self._camera.load_state_dict(parts["camera"])
            for number, optimiser in enumerate(self.recipe.optimisers):
                restore_optimiser(optimiser, parts[str(number)])
        except (RuntimeError, TypeError) as error:
            raise SpcError(f"{checkpoint.path} is for another decoder. Delete it.") from error
        console.print(f"Going on from {checkpoint.path}, at step {self.position.step}.")


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, epoch]).permutation(count)
