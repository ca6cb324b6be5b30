"""Scenes with their classes, and the split of them that training uses."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted, ns
from platformdirs import user_cache_path

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError

VALIDATION_SCENES = 1000
MOST_CLASSES = 4096
MOST_HELD_BYTES = 2**30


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


def cache_folder() -> Path:
    return Path(os.environ.get("SPC_CACHE") or user_cache_path("spc-hw"))


def store(chunks: Iterable[bytes]) -> Array:
    """The bytes of `chunks`. Many are a memory map, whose file is gone once it is not used."""
    held, rest = bytearray(), iter(chunks)
    for chunk in rest:
        held += chunk
        if len(held) > MOST_HELD_BYTES:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=cache_folder()) as file:  # /tmp is often in memory
                file.write(held)
                held.clear()
                file.writelines(rest)
                file.flush()
                return np.memmap(file, np.uint8, "r+")
    return np.frombuffer(held, np.uint8)


def gather(stacks: Iterable[Floats], shape: Shape) -> Floats:
    """Stacks of scenes as one, which may be larger than memory."""
    content = store(stack.astype(np.float32, copy=False).tobytes() for stack in stacks)
    return content.view(np.float32).reshape(-1, *shape)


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
