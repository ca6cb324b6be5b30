"""Masks that are made only when they are needed, for sets that would not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spc_hw.arrays import Array, Bits, Doubles, Floats, Shape

_BLANK = -1


@dataclass(frozen=True, eq=False)
class LazyCells:
    """Stands for an array (count, rows, columns). It can be sliced, and `np.asarray` builds it."""

    make: Callable[[Array], Bits]
    """The masks of these numbers."""
    gather: Callable[[Floats], Doubles]
    """For every mask of the set, how much of the light on the cells (rows, columns) it passes."""
    numbers: Array
    grid: Shape

    @property
    def shape(self) -> tuple[int, int, int]:
        return (len(self), *self.grid)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> "LazyCells":
        return replace(self, numbers=self.numbers[part])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Bits:
        cells = self.make(self.numbers.clip(0))
        cells[self.numbers == _BLANK] = False
        return cells

    def light(self, on_cells: Floats) -> Doubles:
        """As `gather`, for the masks that it stands for."""
        return np.asarray(np.append(self.gather(on_cells), 0)[self.numbers])


Cells = Bits | LazyCells


def with_blanks(cells: Cells, count: int) -> Cells:
    """`cells`, and then so many masks that are all off."""
    if isinstance(cells, LazyCells):
        return replace(cells, numbers=np.pad(cells.numbers, (0, count), constant_values=_BLANK))
    return np.pad(cells, [(0, count), (0, 0), (0, 0)])
