"""Scenes to train on and to score with, from a named set or a folder of pictures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spc_hw.arrays import Floats, Shape
from spc_hw.data.folder import folder_scenes, split_folder
from spc_hw.data.idx import IDX_SETS
from spc_hw.data.natural import natural_scenes
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.pictures import fit, to_unit_range

NAMES = (*IDX_SETS, "natural")
_VALIDATION_SCENES = 1000
_FOLDER_SCENES = 20_000
_NATURAL_SCENES = 60_000
_MOST_MADE_PIXELS = 2**28  # 1 GiB of generated scenes


@dataclass(frozen=True)
class Dataset:
    """float32 scenes (count, H, W) in [0, 1]. No picture is in both parts."""

    name: str
    training: Floats
    validation: Floats


def load_dataset(
    source: PathLike, shape: Shape, *, data_dir: Path | None = None, seed: int = 0
) -> Dataset:
    """The training split of `source`, less a part that is cut off for validation.

    `source` is one of `NAMES` or a folder of pictures. `data_dir` is where a named set's files
    are, if not in the usual places.
    """
    rng = np.random.default_rng(seed)
    most = _MOST_MADE_PIXELS // (shape[0] * shape[1])
    if source in IDX_SETS:
        pictures = IDX_SETS[str(source)].pictures("train", data_dir)
        scenes = fit(to_unit_range(pictures, str(source)), shape)
        return Dataset(str(source), scenes[:-_VALIDATION_SCENES], scenes[-_VALIDATION_SCENES:])
    if source == "natural":
        training = natural_scenes(min(_NATURAL_SCENES, most), shape, rng)
        # There are too few photographs to hold any out.
        count = min(_VALIDATION_SCENES, most // 16)
        return Dataset(
            "natural", training, natural_scenes(count, shape, rng, with_photographs=False)
        )
    folder = _folder(source)
    parts = split_folder(folder, shape, min(_FOLDER_SCENES, most), rng)
    # Only the folder's name goes into the pattern file, which may be passed on.
    return Dataset(folder.resolve().name, *parts)


def load_test_scenes(source: PathLike, shape: Shape, *, data_dir: Path | None = None) -> Floats:
    """The test split of a named set, or the centre of each picture in a folder."""
    if source in IDX_SETS:
        pictures = IDX_SETS[str(source)].pictures("t10k", data_dir)
        return fit(to_unit_range(pictures, str(source)), shape)
    if source == "natural":
        raise SpcError("The generated natural set has no test split. Give a folder of photographs.")
    return folder_scenes(_folder(source), shape)


def _folder(source: PathLike) -> Path:
    if not Path(source).is_dir():
        raise SpcError(
            f"{source} is neither a folder of pictures nor a named set ({', '.join(NAMES)})."
        )
    return Path(source)
