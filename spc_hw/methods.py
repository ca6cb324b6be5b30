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
    """`solve` takes one frame's measurements and a first picture, both at the usual level."""
    first = quick_estimate(operator)

    def one(values: Array) -> Array:
        start = first(values)
        scale = math.sqrt(np.square(start).mean() / _MEAN_SQUARE)
        return scale * solve(values / scale, start / scale) if scale else start

    def estimate(values: Array) -> Floats:
        pictures = np.array(
            [one(frame) for frame in values.reshape(-1, operator.count)], np.float32
        )
        return pictures.reshape(*values.shape[:-1], *operator.shape)

    return estimate


def total_variation(operator: Operator, spread: float) -> Estimate:
    """Minimises ‖A x − y‖² / 2σ² + Σ ‖∇x‖ / 0.05, by the method of Chambolle and Pock."""
    ridge = spread**2 / (_TV_GRADIENT * _TV_STEP)
    dual_step = 1 / (8 * _TV_STEP)

    def solve(values: Array, picture: Floats) -> Array:
        ahead = picture
        field = np.zeros((2, *operator.shape), np.float32)
        for _ in range(_TV_STEPS):
            field[0, :-1] += dual_step * np.diff(ahead, axis=0)
            field[1, :, :-1] += dual_step * np.diff(ahead, axis=1)
            field /= np.sqrt(np.square(field).sum(0)).clip(1)
            divergence = field.sum(0)
            divergence[1:] -= field[0, :-1]
            divergence[:, 1:] -= field[1, :, :-1]
            moved = picture + _TV_STEP * divergence
            moved += operator.inverse(values - operator.forward(moved), ridge)
            picture, ahead = moved, 2 * moved - picture
        return picture

    return _at_usual_level(operator, solve)


def basis_pursuit(operator: Operator, spread: float) -> Estimate:
    """`sparsest`, for the picture or for each of its blocks."""

    def solve(values: Array, _start: Floats) -> Array:
        if not isinstance(operator, Blocks) or operator.block.pixels == 1:
            return sparsest(operator, values, spread)
        rows = operator.by_block(values)
        blocks = [[sparsest(operator.block, block, spread) for block in row] for row in rows]
        return operator.join(np.array(blocks))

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
