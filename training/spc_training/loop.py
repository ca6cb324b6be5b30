"""The training loop: design the patterns for a linear decoder, then learn them with the network."""

import copy
import math
import time
from collections.abc import Iterator

import torch
from torch import Tensor

from spc_hw.progress import Report, console
from spc_hw.scoring import psnr_db
from spc_training.camera import Camera
from spc_training.muon import Muon
from spc_training.priors import gaussian_kl
from spc_training.sensing import add_noise
from spc_training.settings import DEFAULT_MINUTES, TrainingSettings

_DESIGN_STEPS = 300
_DESIGN_SHARE = 0.1
_DESIGN_RATE = 0.03
_KERNEL_RATE, _OTHER_RATE, _PATTERN_RATE = 0.025, 0.003, 0.03
_WEIGHT_DECAY = 0.02
_WARM_UP_STEPS = 30
_SHORT_RUN_STEPS = 2000
_DECAY_SHARE = 0.7
_FREEZE_AT = 0.7
_VALIDATIONS = 20


class Trainer:
    """Trains a camera within a budget, and leaves it as it was at its best validation."""

    def __init__(
        self, camera: Camera, training: Tensor, validation: Tensor, settings: TrainingSettings
    ) -> None:
        self._camera, self._settings = camera, settings
        self._training, self._validation = training, validation
        self._batch = 64 if camera.small else 32
        # Binding new patterns costs as much as several steps of the network on large pictures.
        self._steps_per_pattern_step = 2 if camera.small else 4
        minutes = settings.minutes or (math.inf if settings.epochs else DEFAULT_MINUTES)
        self._budget_s = 60 * minutes
        self._budget_scenes = (settings.epochs or math.inf) * len(training)
        self._started = time.monotonic()
        self.scenes_seen = 0
        self._best_db = -math.inf
        self._best_state = copy.deepcopy(camera.state_dict())

    def run(self, report: Report) -> None:
        """Ctrl-C ends the training early and keeps what has been learned."""
        try:
            self._design(report)
            self._learn(report)
        except KeyboardInterrupt:
            console.print("Stopping early, with the best result so far.")
        self._validate()
        self._camera.load_state_dict(self._best_state)

    def _design(self, report: Report) -> None:
        sensing = self._camera.sensing
        optimiser = torch.optim.Adam(sensing.parameters())
        steps = math.ceil(min(_DESIGN_STEPS, self._budget_scenes / self._batch))
        for step in range(steps):
            spent = (time.monotonic() - self._started) / self._budget_s
            done = max(step / steps, spent / _DESIGN_SHARE)
            if done >= 1:
                break
            report(spent, "designing patterns")
            optimiser.param_groups[0]["lr"] = _DESIGN_RATE * (1 - done)
            optimiser.zero_grad()
            torch.autograd.backward(self._camera.linear_error().clamp(min=1e-7).log())
            optimiser.step()
            sensing.confine()

    def _learn(self, report: Report) -> None:
        camera = self._camera
        parameters = list(camera.refiner.parameters())
        kernels = camera.refiner.kernels()
        others = [p for p in parameters if all(p is not kernel for kernel in kernels)]
        muon = Muon(kernels, _WEIGHT_DECAY)
        adam = torch.optim.Adam(
            [{"params": others}, {"params": [camera.sensing.latent]}],
            betas=(0.9, 0.99),
            fused=True,
        )
        started = time.monotonic()
        validations, remark, stale = 0, "", True
        for step, scenes in enumerate(self._batches()):
            spent = (time.monotonic() - started) / (self._budget_s - (started - self._started))
            done = max(spent, self.scenes_seen / self._budget_scenes)
            if not 0 <= spent < 1 or done >= 1:
                break
            if done * _VALIDATIONS >= validations:
                validations = int(done * _VALIDATIONS) + 1
                remark = f"validation {self._validate():.2f} dB"
            report(done, remark)

            learn_patterns = done < _FREEZE_AT and step % self._steps_per_pattern_step == 0
            if learn_patterns or stale:
                with torch.set_grad_enabled(learn_patterns):
                    patterns, decoder = camera.bind()
                stale = learn_patterns
            measurements = scenes.flatten(1) @ patterns.T
            loss = _log_error(decoder(add_noise(measurements, camera.noise)), scenes)
            if learn_patterns:
                loss = loss + self._prior(measurements)

            camera.zero_grad()
            torch.autograd.backward(loss)
            # A long run does better with smaller steps.
            pace = min(_SHORT_RUN_STEPS * done / step, 1) ** 0.4 if step else 1
            rate = pace * min((step + 1) / _WARM_UP_STEPS, (1 - done) / _DECAY_SHARE, 1)
            adam.param_groups[0]["lr"] = _OTHER_RATE * rate
            adam.param_groups[1]["lr"] = _PATTERN_RATE * pace * max(1 - done / _FREEZE_AT, 0)
            adam.step()
            muon.step(_KERNEL_RATE * rate)
            if learn_patterns:
                camera.sensing.confine()
            self.scenes_seen += len(scenes)

    def _prior(self, measurements: Tensor) -> Tensor | float:
        settings = self._settings
        if settings.prior == "none":
            return 0.0
        return settings.prior_weight * gaussian_kl(
            measurements, self._camera.pixels, settings.prior_mean, settings.prior_spread
        )

    def _batches(self) -> Iterator[Tensor]:
        count = len(self._training)
        while True:
            order = torch.randperm(max(count, self._batch)) % count
            for start in range(0, len(order) - self._batch + 1, self._batch):
                yield self._training[order[start : start + self._batch]]

    @torch.no_grad()
    def _validate(self) -> float:
        """Score with the stated noise, the same each time, and remember the best state."""
        patterns, decoder = self._camera.bind()
        generator = torch.Generator().manual_seed(0)
        total_db = 0.0
        for scenes in torch.split(self._validation, self._batch):
            noise = self._camera.noise * torch.randn(
                len(scenes), len(patterns), generator=generator
            )
            measurements = scenes.flatten(1) @ patterns.T + noise
            total_db += psnr_db(decoder(measurements).numpy(), scenes.numpy()).sum()
        score_db = total_db / len(self._validation)
        if score_db > self._best_db:
            self._best_db, self._best_state = score_db, copy.deepcopy(self._camera.state_dict())
        return score_db


def _log_error(pictures: Tensor, scenes: Tensor) -> Tensor:
    """The mean of each picture's log squared error, which is PSNR but for sign and scale."""
    error = pictures - scenes
    # Going past black where the scene is black, or past white, costs nothing once clipped.
    harmless = ((scenes <= 0) & (error < 0)) | ((scenes >= 1) & (error > 0))
    return (error.masked_fill(harmless, 0).square().mean((1, 2)) + 1e-5).log().mean()
