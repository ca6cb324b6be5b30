"""Small patterns that are shown on one block of the picture after another."""

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.operators.base import Operator, Structure
from spc_hw.operators.matrix import Matrix

_MOST_PATTERNS = 2**24


class Blocks(Operator):
    """The blocks go row by row, and each has all its measurements before the next."""

    def __init__(self, block: Matrix, shape: Shape) -> None:
        self.block, self.shape = block, shape
        self.grid = (shape[0] // block.shape[0], shape[1] // block.shape[1])
        if shape[0] % block.shape[0] or shape[1] % block.shape[1] or not all(self.grid):
            rows, columns = whole_blocks(shape, block.shape)
            raise SpcError(
                f"{shape[1]}x{shape[0]} is not made of whole {block.shape[1]}x{block.shape[0]} "
                f"blocks. Try --size {columns}x{rows}."
            )
        self.count = self.grid[0] * self.grid[1] * block.count
        if self.count > _MOST_PATTERNS:
            raise SpcError(f"A frame of {self.count} measurements is over the limit of 2²⁴.")
        self.kind, self.low, self.high = block.kind, block.low, block.high
        self.structure = Structure(family="blocks", shape=shape)

    @property
    def complete(self) -> bool:
        return self.block.complete

    @property
    def largest(self) -> float:
        return self.block.largest

    def first(self, count: int) -> "Blocks":
        each = max(count * self.block.count // self.count, 1)
        return self if each >= self.block.count else Blocks(self.block.first(each), self.shape)

    def by_block(self, values: Array) -> Array:
        """(..., count) as (..., rows of blocks, columns of blocks, M)."""
        return values.reshape(*values.shape[:-1], *self.grid, self.block.count)

    def join(self, blocks: Array) -> Array:
        """The inverse of `cut`."""
        return blocks.swapaxes(-3, -2).reshape(*blocks.shape[:-4], *self.shape)

    def totals(self, scenes: Array) -> Array:
        """The sum over each block."""
        return np.asarray(cut(scenes, self.block.shape).sum((-2, -1)))

    def forward(self, scenes: Array) -> Floats:
        return self.block.forward(cut(scenes, self.block.shape)).reshape(*scenes.shape[:-2], -1)

    def adjoint(self, values: Array) -> Floats:
        return self.join(self.block.adjoint(self.by_block(values)))

    def inverse(self, values: Array, ridge: float = 0) -> Floats:
        return self.join(self.block.inverse(self.by_block(values), ridge))

    def rows(self, numbers: Array) -> Array:
        places, patterns = np.divmod(numbers, self.block.count)
        return self.put(self.block.rows(patterns), places)

    def put(self, blocks: Array, places: Array) -> Array:
        """Pictures that each hold one of `blocks`, at the place of that number, and else zero."""
        pictures = np.zeros((len(blocks), *self.shape), blocks.dtype)
        cut(pictures, self.block.shape)[
            np.arange(len(blocks)), *np.divmod(places, self.grid[1])
        ] = blocks
        return pictures

    def stored(self) -> dict[str, Array]:
        return self.block.stored()

    def identity(self) -> list[bytes | memoryview]:
        """The size of the picture takes no part, as one decoder suits all."""
        return [b"blocks:", *self.block.identity()]


class Raster(Blocks):
    """One pixel after another."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(Matrix(np.ones((1, 1, 1))), shape)
        self.kind, self.low = "0/1", 0
        self.structure = Structure(family="raster", shape=shape)

    def stored(self) -> dict[str, Array]:
        return {}

    def identity(self) -> list[bytes | memoryview]:
        return ["raster:{}x{}".format(*self.shape).encode()]


def cut(pictures: Array, block: Shape) -> Array:
    """(..., H, W) as (..., rows of blocks, columns of blocks, *block), without any part-blocks."""
    *leading, height, width = pictures.shape
    rows, columns = height // block[0], width // block[1]
    whole = pictures[..., : rows * block[0], : columns * block[1]]
    return whole.reshape(*leading, rows, block[0], columns, block[1]).swapaxes(-3, -2)


def whole_blocks(shape: Shape, block: Shape) -> Shape:
    """The smallest size that holds `shape` and is made of whole blocks."""
    return shape[0] + -shape[0] % block[0], shape[1] + -shape[1] % block[1]
