"""Hadamard and Fourier patterns, as a transform down the columns and one along the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.operators.base import Operator, Structure

LARGEST_SIDE = 512


@dataclass(frozen=True, eq=False)
class Mixing:
    """A sparse matrix. Each output is the sum of a few inputs, at `places`, times `weights`."""

    places: Array
    weights: Floats
    """Both are (terms, outputs)."""

    def __call__(self, values: Array) -> Floats:
        terms: Floats = values.take(self.places, axis=-1) * self.weights
        return np.asarray(terms.sum(-2))

    def transposed(self, inputs: int) -> "Mixing":
        terms, outputs = np.nonzero(self.weights)
        order = np.argsort(self.places[terms, outputs], kind="stable")
        terms, outputs = terms[order], outputs[order]
        sources = self.places[terms, outputs]
        ranks = np.arange(len(sources)) - np.searchsorted(sources, sources)
        places = np.zeros((ranks.max() + 1, inputs), np.int64)
        weights = np.zeros(places.shape, np.float32)
        places[ranks, sources], weights[ranks, sources] = outputs, self.weights[terms, outputs]
        return Mixing(places, weights)


class Separable(Operator):
    """y = mixing(down @ x @ acrossᵀ). Two small products are quicker here than butterflies."""

    low, high = -1, 1
    structure: Structure
    down: Floats
    across: Floats
    mixing: Mixing
    strengths: Floats
    """For each pattern, the eigenvalue of A Aᵀ that it belongs to."""

    def __init__(self, structure: Structure, indices: Array, limit: int) -> None:
        if max(structure.shape) > LARGEST_SIDE:
            raise SpcError(f"{structure.family} patterns go up to {LARGEST_SIDE} pixels a side.")
        indices = np.asarray(indices)
        listed = indices.ndim == 1 and indices.size and indices.dtype.kind in "iu"
        if not listed or indices.min() < 0 or indices.max() >= limit:
            raise SpcError(f"'indices' must be a list of whole numbers below {limit}.")
        if np.bincount(indices.astype(np.int64)).max() > 1:
            raise SpcError("'indices' names a pattern twice.")
        self.structure, self.shape = structure, structure.shape
        self.indices, self.count = indices.astype(np.int64), len(indices)

    @cached_property
    def unmixing(self) -> Mixing:
        return self.mixing.transposed(len(self.down) * len(self.across))

    def forward(self, scenes: Array) -> Floats:
        coefficients = self.down @ scenes.astype(np.float32, copy=False) @ self.across.T
        return self.mixing(coefficients.reshape(*scenes.shape[:-2], -1))

    def adjoint(self, values: Array) -> Floats:
        flat = self.unmixing(values.astype(np.float32, copy=False))
        return self.down.T @ flat.reshape(*values.shape[:-1], len(self.down), -1) @ self.across

    def inverse(self, values: Array, ridge: float = 0) -> Floats:
        return self.adjoint(values / (self.strengths + np.float32(ridge)))

    def rows(self, numbers: Array) -> Array:
        rows, columns = np.divmod(self.mixing.places[:, numbers].T, len(self.across))
        weighted = self.down[rows] * self.mixing.weights[:, numbers].T[..., None]
        return np.asarray(weighted.swapaxes(1, 2) @ self.across[columns])

    def stored(self) -> dict[str, Array]:
        return {"indices": self.indices.astype("<i4")}

    def identity(self) -> list[bytes | memoryview]:
        name = f"{self.structure.family}{self.structure.steps or ''}"
        return ["{}:{}x{}:".format(name, *self.shape).encode(), self.stored()["indices"].data]


class Hadamard(Separable):
    """`indices` are rows of Sylvester's matrix, each of which is laid out row by row."""

    kind = "±1"

    def __init__(self, shape: Shape, indices: Array) -> None:
        if any(side.bit_count() != 1 for side in shape):
            raise SpcError(
                f"Hadamard patterns need sides like 32 or 64, not {shape[1]}x{shape[0]}."
            )
        super().__init__(Structure(family="hadamard", shape=shape), indices, shape[0] * shape[1])
        (down, rows), (across, columns) = (
            np.unique(numbers, return_inverse=True) for numbers in np.divmod(self.indices, shape[1])
        )
        self.down, self.across = _sylvester(down, shape[0]), _sylvester(across, shape[1])
        places = (rows * len(across) + columns)[None]
        self.mixing = Mixing(places, np.ones(places.shape, np.float32))
        self.strengths = np.full(self.count, self.pixels, np.float32)

    @property
    def complete(self) -> bool:
        return self.count == self.pixels

    def first(self, count: int) -> "Hadamard":
        return Hadamard(self.shape, self.indices[:count])

    def rows(self, numbers: Array) -> Array:
        rows, columns = np.divmod(self.mixing.places[0, numbers], len(self.across))
        down, across = self.down[rows].astype(np.int8), self.across[columns].astype(np.int8)
        return np.asarray(down[:, :, None] * across[:, None])


def _sylvester(rows: Array, size: int) -> Floats:
    odd = np.bitwise_count(rows[:, None] & np.arange(size)) % 2
    return np.where(odd, -1, 1).astype(np.float32)


class Fourier(Separable):
    """Index (u W + v) × steps + k is cos(2π (u row / H + v column / W + k / steps)).

    With four steps only k = 0 and 1 are patterns: the other two are their pairs' second masks.
    """

    kind = "grey"

    def __init__(self, shape: Shape, steps: Literal[3, 4], indices: Array) -> None:
        structure = Structure(family="fourier", shape=shape, steps=steps)
        super().__init__(structure, indices, shape[0] * shape[1] * steps)
        self.steps = steps
        frequencies, phases = np.divmod(self.indices, steps)
        every = fourier_indices(shape, steps, np.arange(self.pixels))
        triples = steps == 4 or np.array_equal(
            self.indices, fourier_indices(shape, steps, frequencies[::3])
        )
        if not (triples and np.isin(self.indices, every).all()):
            raise SpcError(f"'indices' are not those of Fourier patterns with {steps} steps.")
        self._all = len(every)

        u, v = np.divmod(frequencies, shape[1])
        (self.down, rows, up), (self.across, columns, left) = map(_waves, (u, v), shape)
        width, angles = len(self.across), 2 * np.pi * phases / steps
        cos, sin = np.cos(angles).round(15), np.sin(angles).round(15)
        # cos(a + b + φ), in products of the sines and cosines of a and of b.
        places = rows * width + columns + np.array([[0], [width + 1], [width], [1]])
        weights = np.array([cos, -cos * up * left, -sin * up, -sin * left], np.float32)
        self.mixing = Mixing(places, weights)
        real = frequencies == _mirrored(shape, frequencies)
        strengths = np.where(real, 1, 0.5) * self.pixels * (1.5 if steps == 3 else 1)
        self.strengths = strengths.astype(np.float32)

    @property
    def complete(self) -> bool:
        return self.count == self._all

    def first(self, count: int) -> "Fourier":
        whole = max(count - count % 3, 3) if self.steps == 3 else count
        return Fourier(self.shape, self.steps, self.indices[:whole])


def _waves(frequencies: Array, size: int) -> tuple[Floats, Array, Array]:
    """The cosine and sine of each frequency in use; for each given, its cosine's row and sign."""
    used, places = np.unique(np.minimum(frequencies, size - frequencies), return_inverse=True)
    angles = 2 * np.pi * np.outer(used, np.arange(size)) / size
    waves = np.stack([np.cos(angles), np.sin(angles)], 1).reshape(-1, size).astype(np.float32)
    return waves, 2 * places, np.where(2 * frequencies > size, -1, 1)


def _mirrored(shape: Shape, frequencies: Array) -> Array:
    u, v = np.divmod(frequencies, shape[1])
    return np.asarray(-u % shape[0] * shape[1] + -v % shape[1])


def fourier_indices(shape: Shape, steps: int, frequencies: Array) -> Array:
    """The patterns of these frequencies, u W + v, in order. A real scene needs only half."""
    frequencies = frequencies[frequencies <= _mirrored(shape, frequencies)]
    indices = frequencies[:, None] * steps + np.arange(3 if steps == 3 else 2)
    # A frequency that is its own mirror image has no sine.
    has_sine = (frequencies != _mirrored(shape, frequencies))[:, None]
    return np.asarray(indices[has_sine | (indices % steps == 0) | (steps == 3)])
