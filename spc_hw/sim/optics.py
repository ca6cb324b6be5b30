"""How much of the scene's light each uploaded mask sends to the photodiode."""

import numpy as np

from spc_hw.arrays import Doubles, Floats, Shape
from spc_hw.pictures import overlaps
from spc_hw.placement import Masks, Placement
from spc_hw.sim.settings import SimulatorSettings


class Optics:
    """The scene is imaged on the mirrors as `image` says, wherever the masks may be."""

    def __init__(
        self, masks: Masks, image: Placement, shape: Shape, settings: SimulatorSettings
    ) -> None:
        pixels = image.place(np.ones((1, *shape), np.bool_), masks.mirrors)
        down, across = (_coverage(pixels, masks, axis) for axis in (0, 1))
        as_on_mirrors = (down @ masks.cells @ across.T).reshape(len(masks), -1)
        order = image.orient(np.arange(shape[0] * shape[1]).reshape(shape)).ravel()
        self._on = np.empty_like(as_on_mirrors)
        self._on[:, order] = as_on_mirrors
        self._illumination = _illumination(shape, settings.unevenness)
        self._leak = settings.leak

    def light(self, scene: Floats) -> Doubles:
        """The light for each mask, and lastly with all mirrors off. All white, all on gives 1."""
        lit = (scene * self._illumination).ravel()
        through = np.append(self._on @ lit, 0).astype(np.float64)
        return (through * (1 - self._leak) + self._leak * float(lit.sum())) / lit.size


def _coverage(pixels: Masks, masks: Masks, axis: int) -> Floats:
    """Along one axis, the share of each scene pixel that each mask cell covers."""
    pixel_edges, cell_edges = (
        (grid.top, grid.left)[axis]
        + grid.cell_mirrors * np.arange(grid.cells.shape[axis + 1] + 1.0)
        for grid in (pixels, masks)
    )
    return (overlaps(pixel_edges, cell_edges) / pixels.cell_mirrors).astype(np.float32)


def _illumination(shape: Shape, unevenness: float) -> Floats:
    """An off-centre Gaussian spot with mean 1. The dimmest point is `unevenness` below the peak."""
    rows, columns = np.ogrid[-0.8 : 1.2 : shape[0] * 1j, -1.3 : 0.7 : shape[1] * 1j]
    distance = rows**2 + columns**2
    spot = (1 - unevenness) ** (distance / distance.max())
    return np.asarray(spot / spot.mean(), np.float32)
