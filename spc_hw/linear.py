"""The linear decoder that follows from the patterns alone."""

from functools import lru_cache

import numpy as np

from spc_hw.arrays import Doubles, Floats
from spc_hw.patterns import PatternSet

TYPICAL_NOISE = 1e-4
"""The spread of a measurement on a good rig, as a share of the all-white signal."""


def dct_matrix(size: int) -> Doubles:
    """The orthonormal DCT-II, one basis function per row."""
    index = np.arange(size)
    basis: Doubles = np.cos(np.pi * index[:, None] * (index + 0.5) / size)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis


@lru_cache(maxsize=2)
def linear_gain(patterns: PatternSet) -> Floats:
    """W with shape (M, H × W), such that scene ≈ measurements @ W.

    For a complete orthogonal set this is the exact inverse. Otherwise it is the Wiener estimate
    for scenes whose power falls with the square of spatial frequency, as in photographs.
    """
    matrix = patterns.matrix
    count, pixels = matrix.shape
    if count == pixels:
        lengths = np.square(matrix).sum(1)
        probe = np.random.default_rng(0).standard_normal(count, np.float32)
        if lengths.all() and np.allclose(matrix @ (probe @ matrix) / lengths, probe, atol=1e-3):
            return np.asarray(matrix / lengths[:, None], np.float32)

    rows, columns = patterns.shape
    down, across = dct_matrix(rows), dct_matrix(columns)
    frequency = np.hypot(np.arange(rows)[:, None] / rows, np.arange(columns) / columns)
    frequency[0, 0] = 0.15 / max(rows, columns)  # the mean brightness outweighs all detail
    power = frequency**-2.0
    power *= 0.25 * pixels / power.sum()
    cross = np.empty((count, pixels))
    for row, pattern in zip(cross, patterns.patterns, strict=True):
        row[:] = (down.T @ (down @ pattern @ across.T * power) @ across).ravel()
    noise = TYPICAL_NOISE * max(float(np.abs(matrix).sum(1).max()), 1e-12)
    gram = cross @ matrix.T + noise**2 * np.eye(count)
    return np.asarray(np.linalg.inv(gram) @ cross, np.float32)
