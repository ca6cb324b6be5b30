"""Shot gathers as scenes for the trainer."""

from collections.abc import Sequence

import numpy as np

from spc_hw.arrays import Array, Floats
from spc_hw.data import Dataset
from spc_hw.errors import SpcError

_SAMPLES = 64
_WINDOWS, _VALIDATION_WINDOWS, _MOST_VALUES = 8000, 100, 2**27
_STRETCH = 0.2
_FEWEST_SAMPLES = 32


def windows_of(
    name: str, training: Sequence[Array], validation: Sequence[Array], seed: int
) -> Dataset:
    """Windows (time, receivers), the louder ones more often, and each scaled to fill [0, 1]."""
    rng = np.random.default_rng(seed)
    shortest = min(len(shot) for shot in (*training, *validation))
    if shortest < _FEWEST_SAMPLES // 2:
        raise SpcError(f"The traces are too short: a design needs {2 * _FEWEST_SAMPLES} samples.")
    samples = min(_SAMPLES, shortest)
    most = _MOST_VALUES // (samples * training[0].shape[1])
    return Dataset(
        name,
        _windows(training, min(_WINDOWS, most), samples, _STRETCH, rng),
        _windows(validation, min(_VALIDATION_WINDOWS, most), samples, 0, rng),
    )


def _windows(
    shots: Sequence[Array], count: int, samples: int, stretch: float, rng: np.random.Generator
) -> Floats:
    """A stretch of time changes the frequencies and the dips, as other ground would."""
    from scipy.signal import resample

    windows: list[Floats] = []
    for numbers in np.array_split(np.arange(count), min(max(len(shots), count // 100), count)):
        shot = np.asarray(
            shots[len(windows) * max(len(shots) // count, 1) % len(shots)], np.float64
        )
        shot = shot - shot.mean()
        if stretch:
            length = round(len(shot) * np.exp(rng.uniform(-stretch, stretch)))
            shot = resample(shot, max(length, samples))
        loudness = np.convolve(np.square(shot).mean(1), np.ones(samples), "valid")
        if not loudness.any():
            raise SpcError("One of the gathers is blank. Leave it out.")
        # By energy, as in the SNR. But a record with no gain must show its quiet parts too.
        chances = 0.9 * loudness / loudness.sum() + 0.1 * loudness**0.25 / (loudness**0.25).sum()
        starts = rng.choice(len(loudness), len(numbers), p=chances)
        cut = shot[starts[:, None] + np.arange(samples)]
        windows.append(
            (0.5 + 0.499 * cut / np.abs(cut).max((1, 2), keepdims=True)).astype(np.float32)
        )
    return np.concatenate(windows)
