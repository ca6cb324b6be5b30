"""The known scenes that fine-tuning learns from, out of a user's `--data`."""

from pathlib import Path

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.calibration import Calibration
from spc_hw.data import load_dataset, load_test_set
from spc_hw.depth import files_gain
from spc_hw.errors import SpcError
from spc_hw.pictures import find_pictures, read_picture
from spc_hw.progress import track
from spc_hw.resizing import crop_and_resize
from spc_training.tuning.examples import FEWEST


def scenes_to_show(
    data: str, shape: Shape, labels: bool | Path, data_dir: Path | None, count: int, seed: int
) -> tuple[Floats, Array | None]:
    """From the training split, so that a test split stays fit for scoring."""
    dataset = load_dataset(data, shape, labels=labels, augment=False, data_dir=data_dir, seed=seed)
    chosen = np.random.default_rng(seed).permutation(len(dataset.training))[:count]
    if len(chosen) < FEWEST:
        raise SpcError(
            f"Fine-tuning needs {FEWEST} scenes, and {data} gives {len(chosen)} to train on."
        )
    if dataset.training_labels is None:
        return dataset.training[chosen], None
    return dataset.training[chosen], np.array(dataset.class_names)[dataset.training_labels[chosen]]


def reference_pictures(data: str, shape: Shape, calibration: Calibration | None) -> Floats:
    """Pictures in order. Those of a registered reference camera are cut to the rig's view."""
    if not Path(data).is_dir():
        return load_test_set(data, shape).scenes
    registration = calibration.measured.registration if calibration else None
    paths = find_pictures(Path(data))[0]
    gain = files_gain(((path, 0) for path in paths), data)
    pictures = (gain * read_picture(path) for path in track(paths, "Reading pictures"))
    return np.array(
        [
            registration.view(picture, shape)
            if registration and picture.shape == registration.photograph
            else crop_and_resize(picture, shape)
            for picture in pictures
        ]
    )
