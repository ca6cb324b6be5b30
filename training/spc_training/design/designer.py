"""From pictures to a finished set of block patterns."""

import numpy as np
import torch

from spc_hw.arrays import Array
from spc_hw.data import Dataset
from spc_hw.decoding import load_decoder
from spc_hw.errors import SpcError
from spc_hw.operators import Blocks, Matrix
from spc_hw.operators.blocks import cut
from spc_hw.patterns import Meta, PatternSet
from spc_hw.scoring import evaluate
from spc_training.design.coherence import coherence_design
from spc_training.design.entries import bounds, rounded
from spc_training.design.estimator import MixtureDecoder
from spc_training.design.mixture import Mixture, fit_mixture
from spc_training.design.mmse import Noise, mmse_design
from spc_training.design.settings import DesignSettings
from spc_training.export import export_decoder

KINDS = ("mmse", "coherence", "random")
_LEAST_NOISE = 1e-5
_MOST_SAMPLE_VALUES = 2**26


def mixture_of(dataset: Dataset, settings: DesignSettings) -> Mixture:
    """The prior, fitted to blocks from random training scenes."""
    side = settings.block
    each = dataset.shape[0] // side * (dataset.shape[1] // side)
    wanted = -(-min(settings.blocks, _MOST_SAMPLE_VALUES // side**2) // each)
    chosen = np.random.default_rng(settings.seed).permutation(len(dataset.training))[:wanted]
    blocks = cut(dataset.training[np.sort(chosen)], (side, side)).reshape(-1, side**2)
    return fit_mixture(torch.from_numpy(blocks), settings.components, settings.seed)


def design(
    kind: str, dataset: Dataset, settings: DesignSettings, mixture: Mixture | None = None
) -> PatternSet:
    """Patterns of one of `KINDS`, with the mixture's estimator. The scenes hold whole blocks."""
    if kind not in KINDS:
        raise SpcError(f"There is no {kind} design. Choose {', '.join(KINDS)}.")
    mixture = mixture or mixture_of(dataset, settings)
    block, count, entries = (settings.block, settings.block), settings.count, settings.entries
    if kind == "mmse":
        noise = Noise(
            max(settings.noise, _LEAST_NOISE) * settings.block**2, settings.relative_noise
        )
        rows = mmse_design(mixture, count, entries, noise, settings.seconds, settings.seed)
    elif kind == "coherence":
        rows = coherence_design(block, count, entries, settings.seed)
    else:
        uniform = np.random.default_rng(settings.seed).uniform(*bounds(entries), (count, *block))
        rows = rounded(torch.from_numpy(uniform), entries)
    return with_estimator(rows.reshape(-1, *block).numpy(), dataset, settings, mixture, kind)


def with_estimator(
    patterns: Array,
    dataset: Dataset,
    settings: DesignSettings,
    mixture: Mixture,
    kind: str = "given",
) -> PatternSet:
    """Any patterns (M, block, block) with the mixture's estimator, scored on held-out scenes."""
    block = Matrix(patterns)
    bare = PatternSet(Blocks(block, dataset.shape))
    rows = torch.from_numpy(block.flat)
    decoder = MixtureDecoder(rows, block.shape, mixture, settings.estimator)
    model = export_decoder(decoder, bare, dataset.validation[:32])
    exported = load_decoder(PatternSet(bare.operator, model))
    noises = settings.noise, settings.relative_noise
    scores = evaluate(exported, dataset.validation, None, *noises).scores
    meta = Meta(
        data=dataset.name,
        seed=settings.seed,
        design={
            "family": kind,
            **settings.model_dump(include={"noise", "relative_noise", "components", "estimator"}),
        },
        scores={f"validation_{name}": score for name, score in scores.items()},
    )
    return PatternSet(bare.operator, model, meta)
