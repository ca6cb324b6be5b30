"""Bringing pictures onto the patterns' grid."""

from functools import lru_cache

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats, Shape


def overlaps(edges: Doubles, other_edges: Doubles) -> Doubles:
    """The length shared by each interval between `edges` and each between `other_edges`."""
    low = np.maximum(edges[:-1, None], other_edges[None, :-1])
    high = np.minimum(edges[1:, None], other_edges[None, 1:])
    return np.asarray(np.maximum(high - low, 0))


@lru_cache(maxsize=256)
def resampler(old: int, new: int) -> Floats:
    """A (new, old) matrix: area averaging to shrink, bilinear interpolation to enlarge."""
    if new <= old:
        weights = overlaps(np.linspace(0, old, new + 1), np.arange(old + 1.0)) * new / old
    else:
        centres = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(old)), 0)
    return weights.astype(np.float32)


def resize(pictures: Array, shape: Shape) -> Floats:
    """Stretch the last two axes to `shape`."""
    down, across = map(resampler, pictures.shape[-2:], shape)
    return down @ pictures.astype(np.float32, copy=False) @ across.T


def centre_shape(picture: Shape, shape: Shape) -> Shape:
    """The size of the largest part of a picture that has the proportions of `shape`."""
    zoom = min(picture[0] / shape[0], picture[1] / shape[1])
    return max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)


def crop_and_resize(pictures: Array, shape: Shape) -> Floats:
    """Cut the largest centred part with the proportions of `shape`, and resize it to `shape`.

    Works on the last two axes, so `pictures` may be one picture or a stack.
    """
    rows, columns = pictures.shape[-2:]
    if (rows, columns) == shape:
        return pictures.astype(np.float32, copy=False)
    height, width = centre_shape((rows, columns), shape)
    top, left = (rows - height) // 2, (columns - width) // 2
    return resize(pictures[..., top : top + height, left : left + width], shape)


def centre_part(picture: Array, shape: Shape) -> Floats:
    """The middle of a picture at its own resolution, or enlarged if it is smaller than `shape`."""
    top, left = (max(have - want, 0) // 2 for have, want in zip(picture.shape, shape, strict=True))
    return crop_and_resize(picture[top : top + shape[0], left : left + shape[1]], shape)
