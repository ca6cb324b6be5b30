"""Scenes with their classes, and the split of them that training uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError


@dataclass(frozen=True)
class Dataset:
    """float32 scenes (count, H, W) in [0, 1], which may be memory maps. No picture is in both."""

    name: str
    training: Floats
    validation: Floats
    training_labels: Array | None = None
    """For each scene, the number of its class in `class_names`."""
    validation_labels: Array | None = None
    class_names: Sequence[str] | None = None
    enlarged_from: Shape | None = None
    """The size of the pictures, if all the scenes were enlarged from one smaller size."""

    def __post_init__(self) -> None:
        shapes = (self.training.shape, self.validation.shape)
        if any(len(shape) != 3 or 0 in shape for shape in shapes) or shapes[0][1:] != shapes[1][1:]:
            raise SpcError(
                f"A data set needs two stacks (count, rows, columns) of one size, not {shapes}."
            )
        if self.class_names is None:
            return
        for scenes, labels in (
            (self.training, self.training_labels),
            (self.validation, self.validation_labels),
        ):
            known = np.isin(labels if labels is not None else [], range(len(self.class_names)))
            if known.shape != (len(scenes),) or not known.all():
                raise SpcError("Each scene needs a label: the number of its class in class_names.")

    @property
    def shape(self) -> Shape:
        return (self.training.shape[1], self.training.shape[2])


@dataclass(frozen=True)
class LabelledScenes:
    """Scenes to score with, and the name of each one's class where that is known."""

    scenes: Floats
    classes: Array | None = None
