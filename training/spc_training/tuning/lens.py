"""Blur and misalignment as a small filter: fitting one, and making more examples with it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from spc_hw.arrays import Array, Floats
from spc_hw.patterns import PatternSet

_REACH = 3
_SIDE = 2 * _REACH + 1
_MOST_FITTED_PIXELS = 2**19
_MADE_PIXELS = 2**22


def _neighbours(pictures: Array) -> Array:
    """(49, count, H, W): the pictures moved by each offset of the filter."""
    padded = np.pad(pictures, [(0, 0), (_REACH, _REACH), (_REACH, _REACH)], "edge")
    windows = sliding_window_view(padded, (_SIDE, _SIDE), (1, 2))
    return np.moveaxis(windows.reshape(*pictures.shape, -1), -1, 0)


def _solve(effects: Array, wanted: Array) -> Array:
    """The filter, near to one that does nothing, whose taps' `effects` add up to `wanted`."""
    rows, middle = effects.reshape(_SIDE**2, -1).astype(np.float64), _SIDE**2 // 2
    gram = rows @ rows.T
    damped = gram + 1e-7 * gram.trace() * np.eye(_SIDE**2)
    kernel = np.linalg.solve(damped, rows @ (wanted.ravel() - rows[middle]))
    kernel[middle] += 1
    return kernel.reshape(_SIDE, _SIDE)


def enough_to_fit(frames: Array, pixels: int, rng: np.random.Generator) -> Array:
    return rng.permutation(frames)[: max(_MOST_FITTED_PIXELS // pixels, 1)]


def restoring_filter(pictures: Floats, scenes: Floats) -> Array:
    """The filter that brings decoded pictures nearest to their scenes."""
    return _solve(_neighbours(pictures), scenes)


def more_examples(
    patterns: PatternSet, measurements: Floats, scenes: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """Measurements and scenes, as the same lens would give them for moved and mirrored scenes.

    A lens has few parameters and a decoder has many, so these teach what a few frames cannot.
    There are none unless a lens explains most of what is wrong with the measurements.
    """
    some = enough_to_fit(np.arange(len(scenes)), scenes[0].size, rng)
    kernel = _solve(patterns.measure(_neighbours(scenes[some])), measurements[some])

    def through(seen: Array) -> Floats:
        return patterns.measure(ndimage.correlate(seen, kernel[None], mode="nearest"))

    left_over = measurements[some] - through(scenes[some])
    if left_over.std() > 0.5 * (measurements[some] - patterns.measure(scenes[some])).std():
        return None
    made = scenes[rng.integers(len(scenes), size=_MADE_PIXELS // scenes[0].size)]
    for scene in made:
        moved = ndimage.shift(scene, rng.integers(-2, 3, 2), order=0, mode="nearest")
        scene[:] = moved[:, ::-1] if rng.random() < 0.5 else moved
    return through(made) + rng.choice(left_over, len(made)), made
