"""Patterns that are given entry by entry."""

from functools import cached_property

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.errors import SpcError
from spc_hw.operators.base import Operator

_RANK_TOLERANCE = 1e-9


class Matrix(Operator):
    """`patterns` (M, H, W), kept as int8 if all are ±1 or all are 0/1, and else as float32."""

    def __init__(self, patterns: Array) -> None:
        patterns = np.asarray(patterns)
        if patterns.ndim != 3 or not patterns.size:
            raise SpcError(
                f"'patterns' must have the shape (count, rows, columns), not {patterns.shape}."
            )
        if patterns.dtype.kind not in "biuf" or not np.isfinite(patterns).all():
            raise SpcError("'patterns' must hold finite real numbers.")
        on = patterns == 1
        self.kind = "grey"
        self.low, self.high = min(float(patterns.min()), 0), max(float(patterns.max()), 0)
        if (on | (patterns == -1)).all():
            self.kind, self.low, self.high = "±1", -1, 1
        elif (on | (patterns == 0)).all():
            self.kind, self.low, self.high = "0/1", 0, 1
        self.patterns = np.ascontiguousarray(
            patterns, np.float32 if self.kind == "grey" else np.int8
        )
        self.count, self.shape = len(patterns), (patterns.shape[1], patterns.shape[2])

    @cached_property
    def flat(self) -> Floats:
        """(M, H × W)."""
        return self.patterns.reshape(self.count, -1).astype(np.float32, copy=False)

    @cached_property
    def lengths(self) -> Floats:
        """Squared."""
        return np.asarray(np.einsum("ij,ij->i", self.flat, self.flat))

    @cached_property
    def complete(self) -> bool:
        if self.count != self.pixels:
            return False
        lengths = self.lengths
        probe = np.random.default_rng(0).standard_normal(self.count, np.float32)
        again = self.flat @ (probe @ self.flat)
        return bool(lengths.all() and np.allclose(again / lengths, probe, atol=1e-3))

    @cached_property
    def largest(self) -> float:
        if self.kind == "±1":
            return self.pixels
        return float(np.abs(self.patterns).sum((1, 2), dtype=np.float64).max())

    def first(self, count: int) -> "Matrix":
        return Matrix(self.patterns[:count])

    def forward(self, scenes: Array) -> Floats:
        return np.asarray(scenes.reshape(*scenes.shape[:-2], -1) @ self.flat.T, np.float32)

    def adjoint(self, values: Array) -> Floats:
        flat = values.astype(np.float32, copy=False) @ self.flat
        return flat.reshape(*values.shape[:-1], *self.shape)

    def inverse(self, values: Array, ridge: float = 0) -> Floats:
        if self.complete:
            return self.adjoint(values / (self.lengths + ridge))
        strengths, directions = self._spectrum
        return self.adjoint(values @ directions / (strengths + ridge) @ directions.T)

    @cached_property
    def _spectrum(self) -> tuple[Doubles, Doubles]:
        """The eigenvalues of A Aᵀ that are not zero, and their vectors."""
        flat = self.flat.astype(np.float64) if self.kind == "grey" else self.flat  # exact sums
        strengths, directions = np.linalg.eigh((flat @ flat.T).astype(np.float64))
        kept = strengths > _RANK_TOLERANCE * strengths[-1]
        return strengths[kept], directions[:, kept]

    def rows(self, numbers: Array) -> Array:
        return np.asarray(self.patterns[numbers])

    def stored(self) -> dict[str, Array]:
        return {"patterns": self.patterns}

    def identity(self) -> list[bytes | memoryview]:
        return ["{}x{}x{}:".format(*self.patterns.shape).encode(), self.patterns.data]
