"""What every set of patterns can do."""

from abc import ABC, abstractmethod
from typing import Annotated, Literal

from pydantic import Field

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.settings import Settings

Kind = Literal["±1", "0/1", "grey"]
Side = Annotated[int, Field(ge=1, le=8192)]


class Structure(Settings):
    """How the arrays of a pattern file make its patterns."""

    family: Literal["hadamard", "fourier", "raster", "blocks"]
    shape: tuple[Side, Side]
    steps: Literal[3, 4] | None = None


class Operator(ABC):
    """A, with one row for each pattern. All methods work on any leading axes."""

    shape: Shape
    count: int
    kind: Kind
    low: float
    high: float
    """The entries that stand for a mirror that is off, and for one that is on."""
    structure: Structure | None = None

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether the patterns are orthogonal and leave nothing of a scene unmeasured."""

    @property
    def largest(self) -> float:
        """About the largest Σ |entry| of any pattern."""
        return self.pixels

    @abstractmethod
    def first(self, count: int) -> "Operator":
        """The set of the first `count` patterns, or the nearest that there is."""

    @abstractmethod
    def forward(self, scenes: Array) -> Floats:
        """A x: (..., H, W) to (..., count)."""

    @abstractmethod
    def adjoint(self, values: Array) -> Floats:
        """Aᵀ y: (..., count) to (..., H, W)."""

    @abstractmethod
    def inverse(self, values: Array, ridge: float = 0) -> Floats:
        """Aᵀ (A Aᵀ + ridge)⁻¹ y, which with no ridge is the pseudo-inverse."""

    @abstractmethod
    def rows(self, numbers: Array) -> Array:
        """The patterns (len(numbers), H, W)."""

    @abstractmethod
    def stored(self) -> dict[str, Array]:
        """The arrays that define it in a pattern file."""

    @abstractmethod
    def identity(self) -> list[bytes | memoryview]:
        """What the pattern hash is taken of."""
