"""Where the patterns go on the mirror array, and the masks that result."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from spc_hw.arrays import Array, Bits, Shape
from spc_hw.cells import Cells, with_blanks
from spc_hw.errors import SpcError
from spc_hw.mosaic import Mosaic
from spc_hw.settings import Settings

MaskMode = Literal["pairs", "single"]


@dataclass(frozen=True, eq=False)
class Masks:
    """A sequence of masks, each a grid of square cells. Mirrors outside the grid are off.

    Whole mirror arrays are made only on request, because 400 of them fill most of a gigabyte.
    """

    cells: Cells
    """(count, rows, columns) in the mirrors' own orientation. True sends light to the detector."""
    cell_mirrors: int
    top: int
    left: int
    mirrors: Shape

    def __len__(self) -> int:
        return len(self.cells)

    def edges(self) -> tuple[Array, Array]:
        """The mirror numbers of the edges between the rows of cells, and between the columns."""
        rows, columns = (self.cell_mirrors * np.arange(n + 1) for n in self.cells.shape[1:])
        return self.top + rows, self.left + columns

    def mosaic(self) -> Mosaic:
        """The masks with their dark border."""
        rows, columns = self.edges()
        border = [
            (int(e[0] > 0), int(e[-1] < n))
            for e, n in zip((rows, columns), self.mirrors, strict=True)
        ]
        return Mosaic(
            np.pad(np.asarray(self.cells), [(0, 0), *border]),
            np.pad(rows, border[0], constant_values=(0, self.mirrors[0])),
            np.pad(columns, border[1], constant_values=(0, self.mirrors[1])),
        )

    def plane(self, index: int) -> Bits:
        """The state of every mirror for one mask."""
        plane: Bits = replace(self, cells=self.cells[index:][:1]).mosaic().expand()[0]
        return plane

    def split(self, capacity: int, blanks: int) -> list["Masks"]:
        """As few runs as fit in `capacity`, of about one length, each with `blanks` all off after.

        A pair stays in one run.
        """
        room = capacity - blanks
        count = 1 if len(self) <= room else math.ceil(len(self) / (room - room % 2))
        size = run_length(len(self), count)
        runs = (self.cells[start : start + size] for start in range(0, len(self), size))
        return [replace(self, cells=with_blanks(run, blanks)) for run in runs]


def run_length(masks: int, runs: int) -> int:
    """How many masks each of so many uploads takes. The last may take fewer."""
    return 2 * math.ceil(masks / runs / 2)


class Region(Settings):
    """A rectangle of mirrors."""

    left: NonNegativeInt
    top: NonNegativeInt
    width: PositiveInt
    height: PositiveInt

    @classmethod
    def whole(cls, mirrors: Shape) -> "Region":
        return cls(left=0, top=0, width=mirrors[1], height=mirrors[0])

    def holds(self, other: "Region") -> bool:
        across = self.left <= other.left <= self.left + self.width - other.width
        return across and self.top <= other.top <= self.top + self.height - other.height


class Placement(Settings):
    """How the scene lies on the mirrors: flipped first, and then turned clockwise."""

    region: Region | None = None
    cell_mirrors: PositiveInt | None = None
    flip: Literal["none", "left-right", "up-down"] = "none"
    rotation_deg: Literal[0, 90, 180, 270] = 0

    def orient(self, pictures: Array) -> Array:
        """Upright pictures (..., H, W) as they lie on the mirrors."""
        if self.flip != "none":
            pictures = np.flip(pictures, -1 if self.flip == "left-right" else -2)
        return np.rot90(pictures, -self.rotation_deg // 90, axes=(-2, -1))

    def unorient(self, pictures: Array) -> Array:
        """The inverse of `orient`."""
        turned = np.rot90(pictures, self.rotation_deg // 90, axes=(-2, -1))
        return Placement(flip=self.flip).orient(turned)

    def area(self, shape: Shape, mirrors: Shape) -> Masks:
        """One mask that is all on, with a cell for each pixel of an upright picture."""
        return self.place(np.ones((1, *shape), np.bool_), mirrors)

    def place(self, upright: Bits, mirrors: Shape) -> Masks:
        """Centre (count, H, W) cells in the region, as large as they fit unless a size is set."""
        array = f"{mirrors[1]}×{mirrors[0]}"
        region = self.region or Region.whole(mirrors)
        if not Region.whole(mirrors).holds(region):
            raise SpcError(f"placement.region ({region}) goes beyond the {array} mirrors.")
        cells = self.orient(upright)
        rows, columns = cells.shape[1:]
        largest = min(region.height // rows, region.width // columns)
        size = self.cell_mirrors or max(largest, 1)
        if size > largest:
            cure = f"Set cell_mirrors = {largest}." if largest else "Use a larger region."
            raise SpcError(
                f"placement: {columns}×{rows} cells of {size} mirrors do not fit in "
                f"{region.width}×{region.height} mirrors. {cure}"
            )
        top = region.top + (region.height - rows * size) // 2
        left = region.left + (region.width - columns * size) // 2
        return Masks(cells, size, top, left, mirrors)
