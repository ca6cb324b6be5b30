"""Many training scenes from few pictures."""

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.pictures import SPARE_DETAIL
from spc_hw.resizing import crop_and_resize

_CROP_ZOOMS = (1, 1, 1.5, 2)


def random_view(
    picture: Array, shape: Shape, rng: np.random.Generator, keep_class: bool = False
) -> Floats:
    """A random part of `picture`, perhaps mirrored and dimmed, resized to `shape`.

    Half of the views show nearly all of it, which is how the camera will see the like. The
    others zoom in, though not so far that they would have to be enlarged. To `keep_class`, no
    view zooms in or is mirrored: a mirrored b is a d.
    """
    rows, columns = picture.shape
    widest = min(rows / shape[0], columns / shape[1])
    whole = keep_class or rng.random() < 0.5
    closest = 0.8 * widest if whole else min(max(0.3 * widest, 1), 0.8 * widest)
    zoom = rng.uniform(closest, widest)
    height, width = max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)
    top, left = rng.integers(rows - height + 1), rng.integers(columns - width + 1)
    part = crop_and_resize(picture[top : top + height, left : left + width], shape)
    view: Floats = part.clip(0, 1) ** rng.uniform(0.8, 1.25) * rng.uniform(0.8, 1)
    return view[:, ::-1] if not keep_class and rng.random() < 0.5 else view


def random_crops(picture: Array, count: int, shape: Shape, rng: np.random.Generator) -> Floats:
    """Parts of `picture` at about its own resolution, mirrored or turned, for a block decoder."""
    crops = np.empty((count, *shape), np.float32)
    for index in range(count):
        turned = picture.T if rng.random() < 0.5 else picture
        widest = min(turned.shape[0] / shape[0], turned.shape[1] / shape[1])
        zoom = min(rng.choice(_CROP_ZOOMS), widest)
        height, width = max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)
        top, left = (
            rng.integers(spare + 1) for spare in np.subtract(turned.shape, (height, width))
        )
        crop = crop_and_resize(turned[top : top + height, left : left + width], shape).clip(0, 1)
        crops[index] = crop[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    return crops


def random_views(
    picture: Array, count: int, shape: Shape, rng: np.random.Generator, keep_class: bool = False
) -> Floats:
    """`count` views of one picture."""
    # Cutting hundreds of views from a large picture is slow.
    rows, columns = picture.shape
    spare = min(rows / shape[0], columns / shape[1]) / SPARE_DETAIL
    if count and spare > 1:
        picture = crop_and_resize(picture, (round(rows / spare), round(columns / spare)))
    views = np.empty((count, *shape), np.float32)
    for index in range(count):
        views[index] = random_view(picture, shape, rng, keep_class)
    return views
