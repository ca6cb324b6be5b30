"""A folder of the user's pictures as a data set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spc_hw.arrays import Floats, Shape
from spc_hw.data.views import random_views
from spc_hw.errors import SpcError
from spc_hw.pictures import find_pictures, fit, read_picture
from spc_hw.progress import console, track

_FEWEST_PICTURES = 2
_FEWEST_VALIDATION_SCENES = 50


def folder_scenes(folder: Path, shape: Shape) -> Floats:
    """The centre of every readable picture."""
    return np.stack([fit(picture, shape) for picture in _pictures(folder)])


def split_folder(
    folder: Path, shape: Shape, enough: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Training and validation scenes. Every tenth picture is held out, with all its views.

    A folder of fewer than `enough` pictures is filled up to about that many with random views.
    """
    views = enough // len(find_pictures(folder)[0])
    training, validation = [], []
    for index, picture in enumerate(_pictures(folder)):
        centre = fit(picture, shape)[None]
        if index % 10 == 1:
            more = views * 10 * _FEWEST_VALIDATION_SCENES // enough
            validation += [centre, random_views(picture, more, shape, rng)]
        else:
            training += [centre, random_views(picture, max(views - 1, 0), shape, rng)]
    if not validation:
        raise SpcError(f"Training needs at least {_FEWEST_PICTURES} pictures; {folder} has 1.")
    return np.concatenate(training), np.concatenate(validation)


def _pictures(folder: Path) -> Iterator[Floats]:
    """Each readable picture. The files that are left out are named on standard error."""
    paths, strays = find_pictures(folder)
    if strays:
        names = ", ".join(path.name for path in strays[:5])
        console.print(f"Left out {len(strays)} files that are not pictures, such as {names}")
    unreadable = 0
    for path in track(paths, "Reading pictures"):
        try:
            yield read_picture(path)
        except SpcError as error:
            unreadable += 1
            console.print(f"Left out: {error}")
    if unreadable == len(paths):
        raise SpcError(f"None of the pictures in {folder} could be read.")
