"""From shot gathers to a receiver mask with its decoder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from spc_hw.arrays import Array, Bits
from spc_hw.decoding import HASH_KEY
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.patterns import Meta, PatternSet
from spc_hw.progress import console
from spc_training.checkpoints import Checkpoint
from spc_training.export import check_export, to_onnx
from spc_training.finishing import describe_prior
from spc_training.loop import Trainer
from spc_training.seismic.masks import Rules
from spc_training.seismic.recipe import SurveyRecipe
from spc_training.seismic.restoring import TASK, Design, Fill, interpolate, psnr_db, snr_db
from spc_training.seismic.settings import SurveySettings
from spc_training.seismic.windows import windows_of
from spc_training.settings import TrainingSettings
from spc_training.trainer import describe_run, run_recipe

_MOST_SCORED_SHOTS = 20


def design_survey(
    training: Sequence[Array],
    validation: Sequence[Array],
    survey: SurveySettings | None = None,
    shared: TrainingSettings | None = None,
    *,
    name: str = "shots",
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
) -> PatternSet:
    """Learn from whole gathers (time, receivers). `shared` gives the prior, the seed and such."""
    survey = survey or SurveySettings()
    settings, rules = survey.training(shared), Rules.of(survey, training[0].shape[1])
    if (other := validation[0].shape[1]) != len(rules.required):
        raise SpcError(
            f"The shots to validate on have {other} receivers, not {len(rules.required)}."
        )
    dataset = windows_of(name, training, validation, settings.seed)
    run = describe_run(dataset, settings) | survey.model_dump()
    saved = Checkpoint(Path(checkpoint), run, overwrite) if checkpoint else None
    make = partial(SurveyRecipe, dataset, settings, rules=rules, mask=survey.mask)
    trainer = run_recipe(make, settings, saved, "Designing")
    bare = _export(trainer)
    design = Design(bare)
    if survey.mask == "learned" and np.array_equal(design.mask, rules.fixed("even", settings.seed)):
        console.print(
            "No mask that was tried beat the even one on the held-out shots, so that is kept."
        )
    some = validation[:: -(-len(validation) // _MOST_SCORED_SHOTS)]
    scores = {
        f"validation_{method}{measure}": value
        for method, fill in (("", design), ("linear_", interpolate))
        for measure, value in score(fill, design.mask, some).items()
    }
    meta = Meta(
        task=TASK,
        data=name,
        seed=settings.seed,
        design=survey.model_dump(include={"mask", "forbid", "require", "max_gap"}),
        prior=describe_prior(trainer.recipe),
        training=trainer.describe(),
        scores=scores,
    )
    return PatternSet(bare.patterns, bare.decoder_onnx, meta)


def _export(trainer: Trainer) -> PatternSet:
    mask, decoder = trainer.recipe.camera.finished()
    mask, decoder = mask.detach().cpu(), decoder.cpu()
    bare = PatternSet(mask[None].numpy())
    free = {0: "batch", 1: "time", 2: "traces"}
    names = "measurements", "gather"
    model = to_onnx(decoder, torch.ones(2, 50, 21), names, free, **{HASH_KEY: bare.hash})
    exported = PatternSet(bare.patterns, model, Meta(task=TASK))
    window = trainer.recipe.dataset.validation[0]
    with torch.no_grad():
        expected = decoder(torch.from_numpy(window)[None] * mask)[0].numpy()
    check_export(Design(exported)(window, Design(exported).mask), expected)
    return exported


def score(fill: Fill, mask: Bits, shots: Sequence[Array]) -> dict[str, float]:
    """The mean PSNR and SNR of whole gathers, restored from the traces of `mask`."""
    restored = [(fill(np.where(mask, shot, 0), mask), np.asarray(shot)) for shot in shots]
    return {
        measure.__name__: round(float(np.mean([measure(*pair) for pair in restored])), 2)
        for measure in (psnr_db, snr_db)
    }
