"""A user's pictures, from a folder or a stack, as training and validation scenes."""

from collections.abc import Iterator

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.data.folder import Folder
from spc_hw.data.scenes import Dataset, gather, held_out, number_classes
from spc_hw.data.stacks import Stack
from spc_hw.data.views import random_crops, random_views
from spc_hw.errors import SpcError
from spc_hw.pictures import centre_shape, fit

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
                    yield fit(picture, shape)
                    yield random_views(picture, views, shape, rng, source.classes is not None)

        return gather(stacks(), shape), np.array(origins, int)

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
