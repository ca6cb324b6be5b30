"""From a trained camera to a pattern set, with its exported decoder and its scores."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from spc_hw.correcting import evening_matrix
from spc_hw.decoding import load_decoder
from spc_hw.patterns import Meta, PatternSet
from spc_hw.progress import console
from spc_hw.scoring import evaluate
from spc_hw.sim.drawings import suitable_drawing
from spc_training.edits import with_mixing
from spc_training.export import export_decoder
from spc_training.loop import Trainer
from spc_training.recipes.base import Recipe
from spc_training.validation import honest_scale


def describe_prior(recipe: Recipe) -> dict[str, Any] | None:
    settings = recipe.settings
    if settings.prior == "none" or not recipe.learns_patterns:
        return None
    return {
        "kind": settings.prior,
        "mean": settings.prior_mean,
        "spread": settings.prior_spread,
        "weight": settings.prior_weight,
    }


class _LogProbabilities(nn.Module):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self._scale = scale

    def forward(self, logits: Tensor) -> Tensor:
        return (self._scale * logits).log_softmax(1)


def finish(trainer: Trainer) -> PatternSet:
    """Export what `fit` has learned, and score it."""
    console.print("Exporting and scoring the decoder.")
    recipe = trainer.recipe
    dataset, settings = recipe.dataset, recipe.settings
    last = _LogProbabilities(honest_scale(recipe)) if recipe.classes else nn.Hardtanh(0, 1)
    decoder, patterns = recipe.camera.finished()[1], PatternSet(recipe.learned())
    model = export_decoder(nn.Sequential(decoder, last).cpu(), patterns, dataset.validation[:32])
    if recipe.calibration:
        # Like any other, this decoder is given measurements as of even light. It undoes that.
        evening = evening_matrix(patterns.patterns, recipe.calibration.light(dataset.shape))
        model = with_mixing(model, np.linalg.inv(evening))
    names = list(dataset.class_names or []) if recipe.classes else None
    exported = load_decoder(PatternSet(patterns.operator, model, Meta(class_names=names)))
    scores = evaluate(
        exported,
        dataset.validation,
        dataset.validation_labels,
        settings.noise,
        settings.relative_noise,
    ).scores
    meta = Meta(
        task=settings.task,
        class_names=names,
        data=dataset.name,
        seed=settings.seed,
        design=recipe.fixed and recipe.fixed.meta.design,
        prior=describe_prior(recipe),
        training=trainer.describe(),
        scores={f"validation_{name}": score for name, score in scores.items()},
        demo_scene=suitable_drawing(dataset.validation),
    )
    return PatternSet(patterns.operator, model, meta)
