"""Decoders that need no training. Each keeps the scale of its measurements.

All are made from the patterns and the `spread` σ of a measurement's noise.
"""

import math
from collections.abc import Callable

import numpy as np

from spc_hw.arrays import Array, Floats
from spc_hw.linear import Dct, Estimate, quick_estimate, usual_estimate, wiener
from spc_hw.operators import Blocks, Operator

_MEAN_SQUARE = 0.25
"""That of a usual scene. The methods that are not linear scale each frame to it."""
_TV_STEPS, _TV_STEP, _TV_GRADIENT = 150, 0.02, 0.05
_BPDN_STEPS = 1000


def least_squares(operator: Operator, spread: float) -> Estimate:
    """Minimises ‖A x − y‖² / σ² + ‖x‖² / 0.25."""
    ridge = spread**2 / _MEAN_SQUARE
    return lambda values: operator.inverse(values, ridge)


def _at_usual_level(operator: Operator, solve: Callable[[Array, Floats], Array]) -> Estimate:
    """`solve` takes measurements (frames, M) and first pictures, both at the usual level."""
    first = quick_estimate(operator)

    def estimate(values: Array) -> Floats:
        frames = values.reshape(-1, operator.count)
        starts = first(frames)
        scales = np.sqrt(np.square(starts).mean((1, 2), keepdims=True) / _MEAN_SQUARE).clip(1e-30)
        pictures = scales * solve(frames / scales[:, 0], starts / scales)
        return np.asarray(pictures, np.float32).reshape(*values.shape[:-1], *operator.shape)

    return estimate


def total_variation(operator: Operator, spread: float) -> Estimate:
    """Minimises ‖A x − y‖² / 2σ² + Σ ‖∇x‖ / 0.05, by the method of Chambolle and Pock."""
    ridge = spread**2 / (_TV_GRADIENT * _TV_STEP)
    dual_step = 1 / (8 * _TV_STEP)

    def solve(values: Array, picture: Floats) -> Array:
        ahead = picture
        down, across = np.zeros((2, *picture.shape), np.float32)
        for _ in range(_TV_STEPS):
            down[:, :-1] += dual_step * np.diff(ahead, axis=1)
            across[:, :, :-1] += dual_step * np.diff(ahead, axis=2)
            length = np.sqrt(down * down + across * across).clip(1)
            down, across = down / length, across / length
            divergence = down + across
            divergence[:, 1:] -= down[:, :-1]
            divergence[:, :, 1:] -= across[:, :, :-1]
            moved = picture + _TV_STEP * divergence
            moved += operator.inverse(values - operator.forward(moved), ridge)
            picture, ahead = moved, 2 * moved - picture
        return picture

    return _at_usual_level(operator, solve)


def basis_pursuit(operator: Operator, spread: float) -> Estimate:
    """`sparsest`, for the picture or for each of its blocks."""

    def solve(frames: Array, _starts: Floats) -> Array:
        if not isinstance(operator, Blocks) or operator.block.pixels == 1:
            return np.array([sparsest(operator, values, spread) for values in frames])
        block = operator.block
        solved = [sparsest(block, values, spread) for values in frames.reshape(-1, block.count)]
        return operator.join(np.reshape(solved, (-1, *operator.grid, *block.shape)))

    return _at_usual_level(operator, solve)


def sparsest(operator: Operator, values: Array, spread: float) -> Floats:
    """The picture with the least Σ |DCT| whose misfit is within σ √(M + 2 √(2M)), by SPGL1."""
    from scipy.sparse.linalg import LinearOperator
    from spgl1 import spg_bpdn

    dct, count = Dct(operator.shape), operator.count
    scale = float(np.linalg.norm(operator.rows(np.arange(1)))) or 1  # SPGL1 likes rows of length 1
    system = LinearOperator(
        (count, operator.pixels),
        lambda sparse: operator.forward(dct.inverse(sparse.reshape(operator.shape))) / scale,
        lambda misfit: dct(operator.adjoint(misfit)).ravel() / scale,
        dtype=np.float64,
    )
    allowed = spread * math.sqrt(count + 2 * math.sqrt(2 * count))
    if np.linalg.norm(values) <= allowed:
        return np.zeros(operator.shape, np.float32)
    sparse, *_ = spg_bpdn(
        system, values.astype(np.float64) / scale, allowed / scale, iter_lim=_BPDN_STEPS
    )
    return dct.inverse(sparse.reshape(operator.shape))


METHODS: dict[str, Callable[[Operator, float], Estimate]] = {
    "linear": usual_estimate,
    "inverse": lambda operator, _spread: operator.inverse,
    "least-squares": least_squares,
    "wiener": wiener,
    "tv": total_variation,
    "bpdn": basis_pursuit,
}
