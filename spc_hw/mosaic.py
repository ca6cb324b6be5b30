"""Mirror images stored as rectangles of equal mirrors, which takes little memory."""

from dataclasses import dataclass

import numpy as np

from spc_hw.arrays import Array, Shape


@dataclass(frozen=True, eq=False)
class Mosaic:
    """`tiles` (..., rows, columns), and the mirror numbers of the edges between them."""

    tiles: Array
    row_edges: Array
    column_edges: Array

    @classmethod
    def of(cls, image: Array) -> "Mosaic":
        """Merge the equal neighbouring rows, and then columns, of one image."""
        rows = np.flatnonzero(np.append(True, (image[1:] != image[:-1]).any(axis=1)))
        bands = image[rows]
        columns = np.flatnonzero(np.append(True, (bands[:, 1:] != bands[:, :-1]).any(axis=0)))
        return cls(
            bands[:, columns], np.append(rows, len(image)), np.append(columns, image.shape[1])
        )

    @property
    def mirrors(self) -> Shape:
        return (int(self.row_edges[-1]), int(self.column_edges[-1]))

    def with_tiles(self, tiles: Array) -> "Mosaic":
        return Mosaic(tiles, self.row_edges, self.column_edges)

    def columns(self, left: int, right: int) -> "Mosaic":
        """The part from mirror column `left` up to `right`."""
        edges = self.column_edges.clip(left, right) - left
        return Mosaic(self.tiles[..., np.diff(edges) > 0], self.row_edges, np.unique(edges))

    def expand(self) -> Array:
        """The value at every mirror."""
        wide = self.tiles.repeat(np.diff(self.column_edges), axis=-1)
        return wide.repeat(np.diff(self.row_edges), axis=-2)
