"""How close decoded pictures are to their scenes."""

import numpy as np

from spc_hw.arrays import Array, Doubles
from spc_hw.decoding import Decoder
from spc_hw.progress import track

_BATCH = 256


def psnr_db(pictures: Array, scenes: Array) -> Doubles:
    """The PSNR of each picture (..., H, W) with a peak of 1, after clipping to [0, 1]."""
    error = np.square(pictures.clip(0, 1) - scenes).mean(axis=(-2, -1), dtype=np.float64)
    return np.asarray(-10 * np.log10(np.maximum(error, 1e-20)))


def mean_psnr_db(decoder: Decoder, scenes: Array, noise: float = 0) -> float:
    """The mean PSNR over scenes (count, H, W), from ideal measurements and seeded noise.

    `noise` is the spread on each measurement as a share of the all-white signal, which is H × W.
    """
    rng = np.random.default_rng(0)
    total = 0.0
    for start in track(range(0, len(scenes), _BATCH), "Scoring"):
        batch = scenes[start : start + _BATCH]
        measurements = rng.normal(decoder.patterns.measure(batch), noise * scenes[0].size)
        total += psnr_db(decoder(measurements), batch).sum()
    return total / len(scenes)
