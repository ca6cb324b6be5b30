"""From scenes to a finished pattern set."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from spc_hw.calibration import Calibration
from spc_hw.data import Dataset
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.patterns import PatternSet
from spc_hw.progress import console, progress
from spc_training.checkpoints import Checkpoint
from spc_training.finishing import finish
from spc_training.hardware import Hardware
from spc_training.loop import Trainer
from spc_training.networks.base import Direct, Network
from spc_training.recipes.base import Recipe
from spc_training.recipes.default import DefaultRecipe
from spc_training.recipes.local import BlockRecipe, TransformRecipe
from spc_training.recipes.paper import PaperRecipe
from spc_training.rigs import rig_noise
from spc_training.settings import TrainingSettings


def train(
    dataset: Dataset,
    settings: TrainingSettings,
    *,
    decoder: nn.Module | None = None,
    patterns: PatternSet | None = None,
    calibration: Calibration | None = None,
    checkpoint: PathLike | None = None,
) -> PatternSet:
    """Learn patterns with their decoder. The scores in `meta` are the exported model's.

    `decoder` replaces the recipe's network. With `patterns`, only a decoder for them is learned.
    A `calibration` takes the place of `settings.noise`, with its rig's noise and illumination.
    The state is saved at `checkpoint` as the run goes, and a run that finds one goes on from it.
    """
    trainer = fit(
        dataset,
        settings,
        decoder=decoder,
        patterns=patterns,
        calibration=calibration,
        checkpoint=checkpoint,
    )
    return finish(trainer)


def fit(
    dataset: Dataset,
    settings: TrainingSettings,
    *,
    decoder: nn.Module | None = None,
    patterns: PatternSet | None = None,
    calibration: Calibration | None = None,
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
    title: str = "Training",
) -> Trainer:
    """`train`, but stop before the export. `overwrite` gives up another run's checkpoint."""
    if settings.task == "classify" and not dataset.class_names:
        raise SpcError("To classify, the data set needs labels. Load it with labels=True.")
    if patterns:
        patterns = patterns.covering(dataset.shape)
        count = (patterns.block or patterns).count
        if settings.count not in (None, count) or settings.block:
            raise SpcError(f"With fixed patterns, leave out --count and --block: they are {count}.")
        settings = settings.model_copy(update={"count": count})
    kind = _recipe_for(settings, patterns, calibration)
    if calibration:
        if not calibration.covers(dataset.shape):
            area = calibration.measured.setup.area
            console.print(
                f"This size cannot fill the {area.width}×{area.height} mirrors of the calibration. "
                "To run the result, calibrate again with it as --patterns."
            )
        settings = settings.model_copy(update={"noise": rig_noise(calibration)})
    network = decoder if decoder is None or isinstance(decoder, Network) else Direct(decoder)
    run = describe_run(dataset, settings) | {
        "patterns": patterns and patterns.hash,
        "calibration": calibration and calibration.identity,
    }
    saved = Checkpoint(Path(checkpoint), run, overwrite) if checkpoint else None

    def make(device: torch.device) -> Recipe:
        return kind(dataset, settings, device, network, patterns, calibration)

    return run_recipe(make, settings, saved, title)


def run_recipe(
    make: Callable[[torch.device], Recipe],
    settings: TrainingSettings,
    checkpoint: Checkpoint | None,
    title: str,
) -> Trainer:
    hardware = Hardware(settings)
    with hardware.use(), progress(title) as report:
        hardware.seed(settings.seed)
        trainer = Trainer(make(hardware.device), hardware, checkpoint)
        trainer.run((lambda *_: None) if hardware.rank else report)
    return trainer


def _recipe_for(
    settings: TrainingSettings, patterns: PatternSet | None, calibration: Calibration | None
) -> type[Recipe]:
    usual = settings.recipe == "default" and settings.task == "recover" and not calibration
    if settings.block or (patterns and patterns.block):
        if not usual:
            raise SpcError("Blocks go with neither --task classify, --recipe nor --calibration.")
        return BlockRecipe
    if patterns and patterns.operator.structure and usual:
        return TransformRecipe
    return DefaultRecipe if settings.recipe == "default" else PaperRecipe


def describe_run(dataset: Dataset, settings: TrainingSettings) -> dict[str, Any]:
    """What must be the same for one run to continue another."""
    rows, columns = dataset.shape
    # As a key of its own, `tumble` would set every run apart from the sweeps that lack that key.
    scenes = "tumbled scenes" if settings.tumble else "scenes"
    return settings.model_dump(exclude={"accelerator", "precision", "tumble"}) | {
        "data": f"{dataset.name} ({len(dataset.training)} {scenes} of {columns}x{rows})",
        "brightness": round(float(dataset.validation.mean(dtype=np.float64)), 4),
    }
