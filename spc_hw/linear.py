"""Linear estimates that follow from the patterns alone."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats, Shape
from spc_hw.operators import Blocks, Matrix, Operator, Separable

TYPICAL_NOISE = 1e-4
"""The spread of a measurement on a good rig, as a share of the all-white signal."""
Estimate = Callable[[Array], Floats]
"""Measurements (..., M) to pictures (..., H, W)."""
_ENTRIES_AT_ONCE = 2**23
_TOLERANCE, _MOST_ITERATIONS = 3e-5, 300


def dct_matrix(size: int) -> Doubles:
    """The orthonormal DCT-II, one basis function per row. Importing SciPy would slow a start."""
    index = np.arange(size)
    basis: Doubles = np.cos(np.pi * index[:, None] * (index + 0.5) / size)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis


class Dct:
    """The two-dimensional DCT of pictures (..., H, W), and its inverse."""

    def __init__(self, shape: Shape) -> None:
        self.down, self.across = (dct_matrix(side).astype(np.float32) for side in shape)

    def __call__(self, pictures: Array) -> Floats:
        return np.asarray(self.down @ pictures.astype(np.float32, copy=False) @ self.across.T)

    def inverse(self, coefficients: Array) -> Floats:
        return np.asarray(self.down.T @ coefficients.astype(np.float32, copy=False) @ self.across)


def natural_power(shape: Shape) -> Floats:
    """The mean square of each DCT coefficient of photographs: it falls with frequency squared."""
    rows, columns = shape
    frequency = np.hypot(np.arange(rows)[:, None] / rows, np.arange(columns) / columns)
    frequency[0, 0] = 0.15 / max(shape)  # the mean brightness outweighs all detail
    power = frequency**-2.0
    return np.asarray(power * 0.25 * rows * columns / power.sum(), np.float32)


def usual_spread(operator: Operator) -> float:
    """That of a measurement on a good rig."""
    return TYPICAL_NOISE * max(operator.largest, 1e-12)


@lru_cache(maxsize=2)
def wiener_gain(matrix: Matrix, spread: float) -> Floats:
    """W with shape (M, H × W), such that scene ≈ measurements @ W."""
    dct, root = Dct(matrix.shape), np.sqrt(natural_power(matrix.shape))
    step = max(_ENTRIES_AT_ONCE // matrix.pixels, 1)
    parts = [slice(start, start + step) for start in range(0, matrix.count, step)]
    rows = np.empty(matrix.patterns.shape, np.float32)
    for part in parts:
        rows[part] = dct(matrix.patterns[part]) * root
    flat = rows.reshape(matrix.count, -1)
    mixing = np.linalg.inv(gram_of(flat) + spread**2 * np.eye(matrix.count))
    for columns in _columns(flat):
        columns[:] = mixing @ columns
    for part in parts:
        rows[part] = dct.inverse(rows[part] * root)
    return flat


def gram_of(rows: Floats) -> Doubles:
    """rows @ rowsᵀ in double precision, with no such copy of a large matrix."""
    gram = np.zeros((len(rows), len(rows)))
    for columns in _columns(rows):
        precise = columns.astype(np.float64)
        gram += precise @ precise.T
    return gram


def _columns(rows: Floats) -> list[Floats]:
    return np.array_split(rows, -(-rows.size // _ENTRIES_AT_ONCE), axis=1)


def wiener(operator: Operator, spread: float) -> Estimate:
    """The best linear estimate of scenes with the spectrum of photographs, under that noise."""
    spread = max(spread, 0.01 * usual_spread(operator))
    if isinstance(operator, Separable):
        return _Iterated(operator, spread)
    if isinstance(operator, Blocks):
        each = _through(wiener_gain(operator.block, spread), operator.block.shape)
        return lambda values: operator.join(each(operator.by_block(values)))
    assert isinstance(operator, Matrix)
    return _through(wiener_gain(operator, spread), operator.shape)


def _through(gain: Floats, shape: Shape) -> Estimate:
    return lambda values: (values.astype(np.float32) @ gain).reshape(*values.shape[:-1], *shape)


def usual_estimate(operator: Operator, spread: float) -> Estimate:
    """The exact inverse of a complete orthogonal set, and else the Wiener estimate."""
    return operator.inverse if operator.complete else wiener(operator, spread)


def gain_of(matrix: Matrix) -> Floats:
    """`usual_estimate` as a matrix (M, H × W)."""
    if matrix.complete:
        return matrix.flat / matrix.lengths[:, None]
    return wiener_gain(matrix, usual_spread(matrix))


def quick_estimate(operator: Operator) -> Estimate:
    """As `usual_estimate`, but never one that iterates."""
    if isinstance(operator, Separable):
        return operator.inverse
    # On a rig, a block has the noise of the whole picture and only its share of the light.
    blocks = operator.pixels // operator.block.pixels if isinstance(operator, Blocks) else 1
    return usual_estimate(operator, blocks * usual_spread(operator))


class _Iterated:
    """C Aᵀ (A C Aᵀ + σ²)⁻¹ y by conjugate gradients, which need only the fast transforms."""

    def __init__(self, operator: Separable, spread: float) -> None:
        from scipy.sparse.linalg import LinearOperator, cg

        self._operator, dct = operator, Dct(operator.shape)
        self._dct, self._power = dct, natural_power(operator.shape)
        down, across = (operator.down @ dct.down.T) ** 2, (operator.across @ dct.across.T) ** 2
        strengths = (down @ self._power @ across.T).ravel()[operator.mixing.places]
        diagonal = (strengths * operator.mixing.weights**2).sum(0) + np.float32(spread**2)
        square = partial(LinearOperator, (operator.count, operator.count), dtype=np.float32)
        self._solve = partial(
            cg,
            square(lambda z: operator.forward(self._spread_out(z)) + spread**2 * z),
            M=square(lambda residual: residual / diagonal),
            rtol=_TOLERANCE,
            maxiter=_MOST_ITERATIONS,
        )

    def _spread_out(self, weights: Array) -> Floats:
        return self._dct.inverse(self._dct(self._operator.adjoint(weights)) * self._power)

    def __call__(self, values: Array) -> Floats:
        operator = self._operator
        # Three-step readings hold a part that no scene can give.
        frames = operator.forward(operator.inverse(values)).reshape(-1, operator.count)
        weights = np.array([self._solve(frame)[0] for frame in frames])
        return self._spread_out(weights.reshape(values.shape))
