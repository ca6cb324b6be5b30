"""How much of the scene's light each uploaded mask sends to the photodiode."""

from collections.abc import Callable, Sequence

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats, Shape
from spc_hw.cells import LazyCells
from spc_hw.mosaic import Mosaic
from spc_hw.placement import Masks, Placement
from spc_hw.resizing import overlaps
from spc_hw.sim.settings import SimulatorSettings


class Optics:
    """The scene is imaged on the mirrors as `image` says, wherever the masks may be."""

    def __init__(
        self,
        masks: Sequence[Mosaic] | Masks,
        image: Placement,
        shape: Shape,
        settings: SimulatorSettings,
        light: Floats | None = None,
    ) -> None:
        """Each mosaic holds one mask, or a stack of them. `light` replaces the lamp's spot."""
        edges = image.area(shape, (masks if isinstance(masks, Masks) else masks[0]).mirrors).edges()
        self._image = image
        if isinstance(masks, Masks):
            self._count, self._gather = len(masks), _through_patterns(masks, edges)
        else:
            on = np.concatenate([_on_pixels(mosaic, edges) for mosaic in masks])
            self._count, self._gather = len(on), lambda lit: on @ lit.ravel()
        self._working = np.ones((1, 1), np.float32)
        if block := settings.faults.stuck_block:
            down = _coverage(edges[0], np.array([block.top, block.top + block.height]))
            across = _coverage(edges[1], np.array([block.left, block.left + block.width]))
            self._working = 1 - down @ across.T
        self._illumination = _illumination(shape, settings.unevenness) if light is None else light
        self._lens = None
        if settings.blur_px or any(settings.shift_px):
            self._lens = [
                _lens(*axis, settings.blur_px)
                for axis in zip(shape, settings.shift_px, strict=True)
            ]
        self._leak = settings.leak

    def __len__(self) -> int:
        return self._count

    def light(self, scene: Floats) -> Doubles:
        """The light for each mask, and lastly with all mirrors off. All white, all on gives 1."""
        if self._lens:
            scene = self._lens[0] @ scene @ self._lens[1].T
        lit = self._image.orient(scene * self._illumination)
        through: Doubles = np.append(self._gather(lit * self._working).astype(np.float64), 0)
        return (through * (1 - self._leak) + self._leak * float(lit.sum())) / lit.size


def _on_pixels(mosaic: Mosaic, edges: tuple[Array, Array]) -> Floats:
    """(masks, pixels): the share of each scene pixel, as it lies on the mirrors, that is on."""
    down, across = _coverage(edges[0], mosaic.row_edges), _coverage(edges[1], mosaic.column_edges)
    return np.asarray(down @ mosaic.tiles @ across.T).reshape(-1, len(down) * len(across))


def _through_patterns(masks: Masks, edges: tuple[Array, Array]) -> Callable[[Array], Array]:
    """For a set that is too large to build: its own transform of the light on its cells."""
    cells = masks.cells
    assert isinstance(cells, LazyCells)
    down, across = map(_coverage, edges, masks.edges())
    return lambda lit: cells.light(down.T @ lit @ across)


def _coverage(pixel_edges: Array, tile_edges: Array) -> Floats:
    """Along one axis, the share of each scene pixel that each tile covers."""
    return np.asarray(overlaps(pixel_edges, tile_edges) / np.diff(pixel_edges)[:, None], np.float32)


def _lens(pixels: int, shift_px: float, blur_px: float) -> Floats:
    """Along one axis, where each pixel's light lands. The scene goes on as it is at its edges."""
    from scipy import ndimage

    moved = ndimage.shift(np.eye(pixels), (shift_px, 0), order=1, mode="nearest")
    return np.asarray(ndimage.gaussian_filter(moved, (blur_px, 0), mode="nearest"), np.float32)


def _illumination(shape: Shape, unevenness: float) -> Floats:
    """An off-centre Gaussian spot with mean 1. The dimmest point is `unevenness` below the peak."""
    rows, columns = np.ogrid[-0.8 : 1.2 : shape[0] * 1j, -1.3 : 0.7 : shape[1] * 1j]
    distance = rows**2 + columns**2
    spot = (1 - unevenness) ** (distance / distance.max())
    return np.asarray(spot / spot.mean(), np.float32)
