"""How much of the scene's light each uploaded mask sends to the photodiode."""

from collections.abc import Sequence

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats, Shape
from spc_hw.mosaic import Mosaic
from spc_hw.pictures import overlaps
from spc_hw.placement import Placement
from spc_hw.sim.settings import SimulatorSettings


class Optics:
    """The scene is imaged on the mirrors as `image` says, wherever the masks may be."""

    def __init__(
        self,
        masks: Sequence[Mosaic],
        image: Placement,
        shape: Shape,
        settings: SimulatorSettings,
        light: Floats | None = None,
    ) -> None:
        """Each of `masks` holds one mask, or a stack of them. `light` replaces the lamp's spot."""
        pixels = image.place(np.ones((1, *shape), np.bool_), masks[0].mirrors)
        row_edges, column_edges = pixels.edges()
        as_on_mirrors = np.concatenate(
            [
                (
                    _coverage(row_edges, mosaic.row_edges)
                    @ mosaic.tiles
                    @ _coverage(column_edges, mosaic.column_edges).T
                ).reshape(-1, shape[0] * shape[1])
                for mosaic in masks
            ]
        )
        if block := settings.faults.stuck_block:
            down = _coverage(row_edges, np.array([block.top, block.top + block.height]))
            across = _coverage(column_edges, np.array([block.left, block.left + block.width]))
            as_on_mirrors *= 1 - (down @ across.T).ravel()
        order = image.orient(np.arange(shape[0] * shape[1]).reshape(shape)).ravel()
        self._on: Floats = as_on_mirrors.take(np.argsort(order), axis=1)
        self._illumination = _illumination(shape, settings.unevenness) if light is None else light
        self._lens = None
        if settings.blur_px or any(settings.shift_px):
            self._lens = [
                _lens(*axis, settings.blur_px)
                for axis in zip(shape, settings.shift_px, strict=True)
            ]
        self._leak = settings.leak

    def __len__(self) -> int:
        return len(self._on)

    def light(self, scene: Floats) -> Doubles:
        """The light for each mask, and lastly with all mirrors off. All white, all on gives 1."""
        if self._lens:
            scene = self._lens[0] @ scene @ self._lens[1].T
        lit = (scene * self._illumination).ravel()
        through: Doubles = np.append((self._on @ lit).astype(np.float64), 0)
        return (through * (1 - self._leak) + self._leak * float(lit.sum())) / lit.size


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
