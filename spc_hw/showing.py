"""From patterns to the masks that show them, and from those masks' readings to measurements.

A mirror is on or off. Grey entries are therefore shown as bit planes, each a pattern of its own,
or for Fourier patterns by dithering within each pixel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spc_hw.arrays import Array, Bits, Doubles, Floats, Shape
from spc_hw.cells import LazyCells
from spc_hw.errors import SpcError
from spc_hw.operators import Blocks, Fourier, Matrix, Operator, Raster
from spc_hw.patterns import PatternSet
from spc_hw.placement import MaskMode, Masks, Placement

_MOST_EXACT_BITS, _INEXACT_BITS = 8, 12
_DITHER_CELLS = 4
"""Along each side of a pixel, where its mirrors allow."""
_SCATTER = (0.7549, 0.5698)  # steps of the R2 sequence, which never bunches
_MOST_BUILT_PIXELS, _MOST_BUILT_CELLS = 2**23, 2**28


@dataclass(frozen=True)
class Combined:
    """What a frame's readings say, in volts."""

    values_v: Doubles
    total_v: float
    """The light of the whole scene."""
    errors_v: list[Doubles]
    """Like `values_v`, and together about as large as its error. Empty if nothing tells."""


class Showing:
    """The masks go field by field. A field is the whole picture, or one block of it.

    As `pairs`, each plane's mask is followed by its opposite within the field. As `single` masks,
    an all-on reference follows each field's planes. Three-step Fourier patterns are always single.
    """

    def __init__(self, patterns: PatternSet, mode: MaskMode = "pairs") -> None:
        operator = self.operator = patterns.operator
        self._triples = isinstance(operator, Fourier) and operator.steps == 3
        self.paired = mode == "pairs" and not self._triples
        self._planes, self._weights = _bit_planes(operator)
        self.fields = math.prod(operator.grid) if isinstance(operator, Blocks) else 1
        self._per_field = self._planes.count // self.fields
        self._masks_per_field = 2 * self._per_field if self.paired else self._per_field + 1
        self.count = self.fields * self._masks_per_field
        """Of masks."""

    def place(self, placement: Placement, mirrors: Shape) -> Masks:
        """The masks on the mirrors. Those of a large set are made as they are needed."""
        area = placement.area(self.operator.shape, mirrors)
        fine = self._fineness(area.cell_mirrors)
        rows, columns = area.cells.shape[1:]

        def gather(on_cells: Floats) -> Doubles:
            on_pixels = on_cells.reshape(rows, fine, columns, fine).sum((1, 3))
            return self.light(placement.unorient(on_pixels))

        cells = LazyCells(
            lambda numbers: placement.orient(self.cells(numbers, fine)),
            gather,
            np.arange(self.count),
            (rows * fine, columns * fine),
        )
        pixels = self.count * rows * columns
        small = pixels <= _MOST_BUILT_PIXELS and pixels * fine**2 <= _MOST_BUILT_CELLS
        size = area.cell_mirrors // fine
        return replace(area, cells=np.asarray(cells) if small else cells, cell_mirrors=size)

    def _fineness(self, pixel_mirrors: int) -> int:
        if not isinstance(self.operator, Fourier):
            return 1
        if pixel_mirrors < 2:
            raise SpcError("Dithering Fourier patterns needs 2×2 mirrors or more for each pixel.")
        fine = range(min(_DITHER_CELLS, pixel_mirrors), pixel_mirrors + 1)
        return next(cells for cells in fine if pixel_mirrors % cells == 0)

    def cells(self, numbers: Array, fine: int = 1) -> Bits:
        """These masks, upright, with `fine` × `fine` cells for each pixel."""
        fields, places = np.divmod(numbers, self._masks_per_field)
        planes = places // 2 if self.paired else np.minimum(places, self._per_field - 1)
        shown = self._planes.block if isinstance(self._planes, Blocks) else self._planes
        if isinstance(shown, Fourier):
            distinct, which = np.unique(planes, return_inverse=True)
            on = np.array([_dithered(shown.rows(n[None])[0], fine) for n in distinct])[which]
        else:
            on = shown.rows(planes) > 0
        if self.paired:
            on ^= (places % 2 == 1)[:, None, None]
        else:
            on[places == self._per_field] = True
        return self._planes.put(on, fields) if isinstance(self._planes, Blocks) else on

    def light(self, scene: Floats) -> Doubles:
        """Σ mask × scene for every mask, by way of the patterns. Dithering counts as perfect."""
        planes = self._planes
        totals = planes.totals(scene) if isinstance(planes, Blocks) else scene.sum(dtype=np.float64)
        totals = np.reshape(totals, (-1, 1)).astype(np.float64)
        values = planes.forward(scene).reshape(self.fields, -1)
        on = (values - planes.low * totals) / (planes.high - planes.low)
        return (np.stack([on, totals - on], 2) if self.paired else np.hstack([on, totals])).ravel()

    def combine(self, light_v: Doubles) -> Combined:
        """From a frame's readings, less the dark level."""
        light_v = light_v.reshape(self.fields, -1)
        if self.paired:
            on_v, off_v = light_v[:, ::2], light_v[:, 1::2]
        else:
            on_v, off_v = light_v[:, :-1], light_v[:, -1:] - light_v[:, :-1]
        low, high = self.operator.low, self.operator.high
        values_v, sums_v = high * on_v + low * off_v, on_v + off_v
        totals_v = sums_v.mean(1, keepdims=True)
        errors_v = []
        if self.paired and self._per_field == 1 and isinstance(self.operator, Raster):
            errors_v = [off_v]  # its second masks are dark
        elif self.paired:
            # A jump from sum to sum holds the noise of two measurements. A slow change of the
            # light scales each measurement instead.
            peak = max(high, -low)
            jumps_v = np.diff(sums_v, prepend=sums_v[:, :1]) * math.hypot(low, high) / 2
            shares = np.clip(values_v / np.where(totals_v, totals_v, 1), -peak, peak)
            errors_v = [jumps_v, (sums_v - totals_v) * shares]
        elif self._triples:
            # Each three masks add up to the same light. This is as large as their noise.
            jumps_v = np.diff(on_v.reshape(-1, 3).sum(1), prepend=on_v[0, :3].sum())
            errors_v = [np.outer(jumps_v, [1, -1, 0]) * math.sqrt(2 / 3)]
        values_v, *errors_v = (
            part.reshape(-1, len(self._weights)) @ self._weights for part in (values_v, *errors_v)
        )
        return Combined(values_v, float(totals_v.sum()), errors_v)

    def roles(
        self,
    ) -> Iterator[tuple[int | None, Literal["positive", "negative", "reference"], float]]:
        """For each mask: its pattern, its part in the pair, and the weight of its bit plane."""
        for plane in range(self._planes.count):
            pattern, bit = divmod(plane, len(self._weights))
            yield pattern, "positive", self._weights[bit]
            if self.paired:
                yield pattern, "negative", self._weights[bit]
            elif (plane + 1) % self._per_field == 0:
                yield None, "reference", 1.0

    @property
    def in_planes(self) -> bool:
        return len(self._weights) > 1


def _bit_planes(operator: Operator) -> tuple[Operator, Doubles]:
    """Patterns that a DMD can show, and the weights that make each run of them one pattern."""
    grey = operator.block if isinstance(operator, Blocks) else operator
    if grey.kind != "grey" or not isinstance(grey, Matrix):
        return operator, np.ones(1)
    shares = (grey.flat.reshape(-1, *grey.shape) - grey.low) / (grey.high - grey.low)
    for bits in (*range(1, _MOST_EXACT_BITS + 1), _INEXACT_BITS):
        levels = np.rint(shares * (2**bits - 1))
        if np.allclose(levels / (2**bits - 1), shares, rtol=0, atol=1e-6):
            break
    powers = (1 << np.arange(bits)[::-1]).astype(np.uint16)
    on = levels.astype(np.uint16)[:, None] & powers[:, None, None] > 0
    planes = Matrix(on.reshape(-1, *grey.shape))
    whole = Blocks(planes, operator.shape) if isinstance(operator, Blocks) else planes
    return whole, powers / powers.sum()


def _dithered(pattern: Floats, fine: int) -> Bits:
    """For a pattern in [−1, 1], a share of each pixel's `fine` × `fine` cells, evenly spread.

    What rounding adds to one pixel is taken from the next, so the error is all in fine detail.
    """
    rows, columns = pattern.shape
    wanted = np.cumsum((pattern.clip(-1, 1) + 1) * (fine**2 / 2), dtype=np.float64)
    counts = np.diff(np.floor(wanted + 0.5), prepend=0).astype(np.int32).reshape(rows, 1, columns)
    down, across = np.ogrid[:fine, :fine]
    turns = ((down * _SCATTER[0] + across * _SCATTER[1]) % 1).ravel().argsort().argsort()
    on = counts.repeat(fine, 2) > np.tile(turns.reshape(fine, fine).astype(np.int32), columns)
    return np.asarray(on.reshape(rows * fine, columns * fine))
