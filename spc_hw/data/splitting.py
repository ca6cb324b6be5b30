"""A user's pictures, from a folder or a stack, as training and validation scenes."""

from collections.abc import Iterator

import numpy as np
from natsort import natsorted, ns

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.data.folder import Folder
from spc_hw.data.scenes import Dataset
from spc_hw.data.stacks import Stack
from spc_hw.data.storage import store_scenes
from spc_hw.data.views import random_crops, random_views
from spc_hw.errors import SpcError
from spc_hw.resizing import centre_shape, crop_and_resize

VALIDATION_SCENES = 1000
MOST_CLASSES = 4096
_FEWEST_VALIDATION_SCENES = 50
_FEWEST_VALIDATION_CROPS = 400


def split(
    name: str,
    source: Folder | Stack,
    validating: Array | None,
    shape: Shape,
    views: int,
    rng: np.random.Generator,
    crops: bool = False,
) -> Dataset:
    """The pictures marked `validating` are held out with all their views; by default every tenth.

    Each training picture gives its centre and that many random `views`, or only `crops`.
    """
    validating = held_out(len(source), source.classes) if validating is None else validating
    fewest = _FEWEST_VALIDATION_CROPS if crops else _FEWEST_VALIDATION_SCENES
    more = views and fewest // int(validating.sum())
    sizes: set[Shape] = set()

    def part(chosen: Array, views: int) -> tuple[Floats, Array]:
        """Scenes, and the number of the picture that each one shows."""
        numbers = np.flatnonzero(chosen)
        if isinstance(source, Stack) and not (views or crops):
            sizes.add(centre_shape(source.shape, shape))
            return source.scenes(numbers, shape), numbers
        origins: list[int] = []

        def stacks() -> Iterator[Floats]:
            for number, picture in source.read(numbers):
                origins.extend([number] * (views + 1))
                sizes.add(centre_shape((picture.shape[0], picture.shape[1]), shape))
                if crops:
                    yield random_crops(picture, views + 1, shape, rng)
                else:
                    yield crop_and_resize(picture, shape)
                    yield random_views(picture, views, shape, rng, source.classes is not None)

        return store_scenes(stacks(), shape), np.array(origins, int)

    (training, trained), (validation, validated) = part(~validating, views), part(validating, more)
    if not len(training) or not len(validation):
        raise SpcError(f"Too few of the pictures in {name} could be read.")
    small = len(sizes) == 1 and not (views or crops) and min(sizes) < shape
    enlarged_from = min(sizes) if small else None
    if source.classes is None:
        return Dataset(name, training, validation, enlarged_from=enlarged_from)
    labels, names = number_classes(
        source.classes[np.append(trained, validated)], source.class_order
    )
    known = labels[: len(trained)], labels[len(trained) :]
    return Dataset(name, training, validation, *known, names, enlarged_from)


def number_classes(classes: Array, order: list[str] | None) -> tuple[Array, list[str]]:
    """The number of each scene's class, and the classes' names: in `order`, or else sorted."""
    names = order or natsorted(np.unique(classes).tolist(), alg=ns.IGNORECASE)
    if not 2 <= len(names) <= MOST_CLASSES:
        raise SpcError(
            f"A classifier needs from 2 to {MOST_CLASSES} classes, and there are {len(names)}."
        )
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[name] for name in classes.tolist()]), names


def held_out(count: int, classes: Array | None) -> Array:
    """Which pictures validate: every tenth of each class, or fewer where that makes over 1,000."""
    stride = max(count // VALIDATION_SCENES, 10)
    groups = np.zeros(count) if classes is None else classes
    chosen = np.zeros(count, bool)
    for group in np.unique(groups):
        chosen[np.flatnonzero(groups == group)[1::stride]] = True
    if not chosen.any():
        raise SpcError("Training needs at least 2 pictures" + " of a class" * (classes is not None))
    return chosen
