"""Scenes to train on and to score with: a named set, a folder of pictures or a stack."""

from pathlib import Path

import numpy as np

from spc_hw.arrays import Floats, Shape
from spc_hw.data.folder import Folder, split_folder
from spc_hw.data.natural import natural_scenes
from spc_hw.data.published import PUBLISHED
from spc_hw.data.scenes import Dataset, LabelledScenes
from spc_hw.data.splitting import VALIDATION_SCENES, split
from spc_hw.data.stacks import Split, Stack, find_idx, read_stack
from spc_hw.data.storage import store_scenes
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.resizing import crop_and_resize

__all__ = [
    "NAMES",
    "Dataset",
    "LabelledScenes",
    "load_dataset",
    "load_test_scenes",
    "load_test_set",
    "load_whole_pictures",
]

NAMES = (*PUBLISHED, "natural")
_MADE_SCENES = 60_000
_FEW_PICTURES = 10_000
_MOST_VIEWS = 500
_MOST_MADE_PIXELS = 2**28  # 1 GiB of generated scenes


def load_dataset(
    source: PathLike,
    shape: Shape,
    *,
    labels: bool | PathLike = False,
    augment: bool = True,
    crops: bool = False,
    most: int = _MADE_SCENES,
    data_dir: Path | None = None,
    seed: int = 0,
) -> Dataset:
    """The training split of `source`, less a part that is cut off for validation.

    `source` is one of `NAMES`, a folder or a stack. `labels` asks for its classes, or names a
    file of them. `augment` fills a small set up with random views, to about the `most`. With
    `crops`, the scenes are parts of the pictures at their own resolution. `data_dir` is where a
    named set's files are, if not in the usual places.
    """
    rng = np.random.default_rng(seed)
    most = min(most, _MOST_MADE_PIXELS // (shape[0] * shape[1]))
    if source == "natural" and not labels:
        training = natural_scenes(most, shape, rng)
        # There are too few photographs to hold any out.
        count = min(VALIDATION_SCENES, most // 16 + 1)
        return Dataset(
            "natural", training, natural_scenes(count, shape, rng, with_photographs=False)
        )
    pictures = _open(source, "train", labels, data_dir, None if crops else shape)
    if source not in PUBLISHED:
        # Only the last part of the path goes into the pattern file, which may be passed on.
        name = Path(source).resolve().name
        views = min(most // len(pictures), _MOST_VIEWS) - 1
        wanted = augment and len(pictures) < _FEW_PICTURES
        return split(name, pictures, None, shape, max(views, 0) if wanted else 0, rng, crops)
    last = np.arange(len(pictures)) >= len(pictures) - VALIDATION_SCENES
    return split(str(source), pictures, last, shape, 0, rng)


def load_test_set(
    source: PathLike, shape: Shape, *, labels: bool | PathLike = False, data_dir: Path | None = None
) -> LabelledScenes:
    """The centre of each picture. Of a source that has a test split, only those in it."""
    pictures = _open(source, "test", labels, data_dir, shape)
    numbers = np.arange(len(pictures))
    if isinstance(pictures, Stack):
        return LabelledScenes(pictures.scenes(numbers, shape), pictures.classes)
    readable = []

    def centre(number: int, picture: Floats) -> Floats:
        readable.append(number)
        return crop_and_resize(picture, shape)

    scenes = store_scenes((centre(*entry) for entry in pictures.read(numbers)), shape)
    if not readable:
        raise SpcError(f"None of the pictures in {source} could be read.")
    return LabelledScenes(scenes, None if pictures.classes is None else pictures.classes[readable])


def load_test_scenes(source: PathLike, shape: Shape, *, data_dir: Path | None = None) -> Floats:
    """The scenes of `load_test_set`."""
    return load_test_set(source, shape, data_dir=data_dir).scenes


def load_whole_pictures(source: PathLike, *, data_dir: Path | None = None) -> list[Floats]:
    """The pictures of `load_test_set`, each at its own size."""
    opened = _open(source, "test", False, data_dir, None)
    if not (pictures := [picture for _, picture in opened.read(range(len(opened)))]):
        raise SpcError(f"None of the pictures in {source} could be read.")
    return pictures


def _open(
    source: PathLike,
    part: Split,
    labels: bool | PathLike,
    data_dir: Path | None,
    shape: Shape | None,
) -> Folder | Stack:
    if source == "natural":
        raise SpcError("The generated natural set has no classes and no test split. Give a folder.")
    path, label_file = Path(source), None if isinstance(labels, bool) else Path(labels)
    if source not in PUBLISHED:
        if not path.exists():
            raise SpcError(f"{source} is not a folder, a file or a named set ({', '.join(NAMES)}).")
        if stack := find_idx(path, part) if path.is_dir() else path:
            return read_stack(stack, part, bool(labels), label_file)
    if label_file:
        raise SpcError(f"--labels is for stacks. The classes of {source} come with it.")
    if source in PUBLISHED:
        return PUBLISHED[str(source)].read(part, bool(labels), data_dir)
    return Folder(split_folder(path, part), bool(labels), shape)
