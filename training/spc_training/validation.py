"""Scoring a camera on the validation scenes, with the same noise each time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.metrics import confusion_matrix, mean_accuracy, probabilities, psnr_db
from spc_training.recipes.base import Recipe


@dataclass(frozen=True)
class Score:
    name: str
    """`psnr_db` or `accuracy`."""
    value: float
    merit: float
    """What picks the best state. For a classifier it is the mean probability of the right
    class, which follows the accuracy but does not jump with every scene."""

    def __str__(self) -> str:
        return f"{self.value:.2f} dB" if self.name == "psnr_db" else f"{self.value:.1%}"


def score_pictures(batches: Iterable[tuple[Array, Array]]) -> Score:
    """From batches of pictures beside their scenes."""
    score_db = float(np.concatenate([psnr_db(*batch) for batch in batches]).mean())
    return Score("psnr_db", score_db, score_db)


def score_classes(logits: Array, labels: Array) -> Score:
    accuracy = mean_accuracy(confusion_matrix(labels, logits.argmax(1), logits.shape[1]))
    right = probabilities(logits)[np.arange(len(labels)), labels]
    return Score("accuracy", accuracy, float(right.mean()))


def validate(recipe: Recipe) -> Score:
    if not recipe.classes:
        return score_pictures(_decoded(recipe))
    return score_classes(_logits(recipe), np.asarray(recipe.dataset.validation_labels, int))


def _logits(recipe: Recipe) -> Array:
    return np.concatenate([logits for logits, _ in _decoded(recipe)])


def honest_scale(recipe: Recipe) -> float:
    """The factor on a classifier's logits that makes its confidence fit the validation scenes."""
    logits = torch.from_numpy(_logits(recipe))
    labels = torch.tensor(recipe.dataset.validation_labels).long()
    # A few scenes that are all right do not prove certainty, so allow for one more that is not.
    doubt = 1 / (len(labels) + 1)
    scales = np.geomspace(0.25, 4, 81)
    losses = [functional.cross_entropy(logits * s, labels, label_smoothing=doubt) for s in scales]
    return float(scales[np.argmin(losses)])


@torch.no_grad()
def _decoded(recipe: Recipe) -> Iterator[tuple[Array, Array]]:
    camera, validation = recipe.camera, recipe.dataset.validation
    patterns, decoder = camera.finished()
    device = patterns.device
    wanted = (recipe.classes,) if recipe.classes else recipe.dataset.shape
    generator = torch.Generator().manual_seed(0)
    camera.eval()
    for start in range(0, len(validation), recipe.batch):
        scenes = torch.tensor(validation[start : start + recipe.batch], dtype=torch.float32)
        measurements = camera.sensing.measure(patterns, scenes.to(device))
        noise = torch.randn(measurements.shape, generator=generator).to(device)
        results = decoder(measurements + camera.rig.spread(measurements) * noise).cpu()
        if results.shape[1:] != wanted:
            raise SpcError(f"The decoder must give {wanted} a scene, not {(*results.shape[1:],)}.")
        if not results.isfinite().all():
            raise SpcError(
                "The training has diverged. Lower --prior-weight, or try another --seed."
            )
        yield results.numpy(), scenes.numpy()
    camera.train()
