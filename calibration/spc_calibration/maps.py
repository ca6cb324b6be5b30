"""Pictures of the light on the mirrors, taken with a complete Hadamard set."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import hadamard

from spc_calibration.findings import Finding
from spc_calibration.probe import RUN, Probe
from spc_hw.arrays import Bits, Doubles
from spc_hw.calibration import Response
from spc_hw.correcting import Corrector
from spc_hw.placement import Masks, Region
from spc_hw.progress import track

_UNLIT = 0.3
"""A cell with less than this share of the bright cells' light is not lit."""
_MOST_UNLIT = 0.03
_DIP = 0.6


def take_picture(probe: Probe, grid: Masks, response: Response | None, seconds: float) -> Doubles:
    """The light on each cell of `grid`, in the mirrors' orientation, on no particular scale."""
    down, across = (hadamard(1 << (n - 1).bit_length())[:, :n] for n in grid.cells.shape[1:])
    signs = (down[:, None, :, None] * across[:, None]).reshape(-1, *grid.cells.shape[1:])
    # In the natural order, what one mask leaves in the next reading adds up to a ghost.
    signs = np.random.default_rng(0).permutation(signs)
    cells = np.stack([signs > 0, signs < 0], axis=1).reshape(-1, *signs.shape[1:])
    correct = response and Corrector(response, probe.timing.period_us, RUN, paired=True)
    starts = range(0, len(cells), RUN)
    measurements = []
    for start in track(starts, "Mapping the light"):
        take = probe.take(replace(grid, cells=cells[start : start + RUN]), seconds / len(starts))
        light = np.mean([correct(frame) if correct else frame for frame in take.light_v], axis=0)
        measurements.append((light[::2] - light[1::2]) / light.mean())
    return np.tensordot(np.concatenate(measurements), signs, 1) / len(signs)


def refine(picture: Doubles, grid: Masks, region: Region, side: int) -> Doubles:
    """A picture on `grid` as a smooth one over the whole of `region`, with `side` points across."""
    spans = (region.top, region.height), (region.left, region.width)
    for axis, (edges, (first, length)) in enumerate(zip(grid.edges(), spans, strict=True)):
        if len(edges) > 2:
            points = max(round(side * length / max(region.width, region.height)), 1)
            spline = make_interp_spline((edges[1:] + edges[:-1]) / 2, picture, k=1, axis=axis)
            picture = spline(first + (np.arange(points) + 0.5) * length / points)
    return picture


def lit_cells(picture: Doubles) -> Bits:
    return np.asarray(picture > _UNLIT * np.quantile(picture, 0.97))


def dark_places(picture: Doubles, grid: Masks, noise: float) -> list[Finding]:
    """What a picture of the white card lacks. `noise` is each cell's, as a share of the mean.

    A spot of light has no dips. Darkness with light on both sides of it is therefore the mirrors'
    doing, and any other is outside the spot.
    """

    def rim(values: Doubles) -> Doubles:
        """Along each row, the lower of the brightest cells to the left and to the right."""
        from_right = np.maximum.accumulate(values[:, ::-1], axis=1)[:, ::-1]
        return np.minimum(np.maximum.accumulate(values, axis=1), from_right)

    around = np.maximum(rim(picture), rim(picture.T).T)
    margin = 6 * noise * picture.mean()
    stuck = lit_cells(around) & (picture < _DIP * around - margin)
    unlit = ~lit_cells(around + margin)
    findings = []
    if unlit.mean() > _MOST_UNLIT:
        share = f"{unlit.mean():.0%}"
        findings.append(Finding("outside-lit-region", f"{share} of the patterns' area is dark."))
    if stuck.any():
        rows, columns = (
            f"{edges[cells.min()]} to {edges[cells.max() + 1]}"
            for edges, cells in zip(grid.edges(), np.nonzero(stuck), strict=True)
        )
        seen = f"Mirrors in about rows {rows} and columns {columns} do not switch the light."
        findings.append(Finding("stuck-mirrors", seen))
    return findings
