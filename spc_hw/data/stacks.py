"""Many pictures in one file: `.npy`, `.npz` or IDX. It may be larger than memory."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.data.arrays import open_arrays
from spc_hw.data.storage import store_scenes
from spc_hw.depth import stack_gain
from spc_hw.errors import SpcError
from spc_hw.pictures import to_unit_range
from spc_hw.progress import track
from spc_hw.resizing import crop_and_resize

Split = Literal["train", "test"]
_SPLIT_WORDS = {"train": "train", "test": "test|t10k"}
_LABEL_WORDS = "label|class|target|^y"
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow makes pictures grey
_PIXELS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Stack:
    name: str
    pictures: Array
    """As stored, but with the axes (count, rows, columns, channels)."""
    classes: Array | None = None
    class_order: list[str] | None = None
    """The classes' published order, if they have one."""

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def shape(self) -> Shape:
        return (self.pictures.shape[1], self.pictures.shape[2])

    @cached_property
    def _gain(self) -> float:
        return stack_gain(self.pictures[..., :3], self.name)

    def grey(self, numbers: Array | int) -> Floats:
        """Some of the pictures, in [0, 1]."""
        values = to_unit_range(self.pictures[numbers], self.name)
        if values.shape[-1] == 4:
            values = values[..., :3] * values[..., 3:]
        return self._gain * (values[..., 0] if values.shape[-1] == 1 else values @ _LUMA)

    def read(self, numbers: Iterable[int]) -> Iterator[tuple[int, Floats]]:
        """Each of these pictures, with its number."""
        return ((number, self.grey(number)) for number in track(list(numbers), "Reading pictures"))

    def scenes(self, numbers: Array, shape: Shape) -> Floats:
        step = max(_PIXELS_AT_ONCE // max(math.prod(self.shape), math.prod(shape)), 1)
        starts = track(range(0, len(numbers), step), "Reading pictures")
        return store_scenes(
            (crop_and_resize(self.grey(numbers[at : at + step]), shape) for at in starts), shape
        )


def find_idx(folder: Path, split: Split) -> Path | None:
    """The pictures of one split, in a folder that is laid out as MNIST is."""
    name = re.compile(rf"(.*-)?({_SPLIT_WORDS[split]})-images[-.]idx3-ubyte(\.gz)?", re.IGNORECASE)
    found = sorted(path for path in folder.iterdir() if name.fullmatch(path.name))
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise SpcError(f"{folder} holds several IDX sets, such as {found[0].name}. Name one file.")
    return found[0] if found else None


def read_stack(path: Path, split: Split, labelled: bool, labels: Path | None = None) -> Stack:
    """The pictures in `path`. Their classes come from `labels`, the same `.npz` or an IDX twin."""
    arrays = open_arrays(path)
    stacks = {key: array for key, array in arrays.items() if array.ndim in (3, 4)}
    if not stacks:
        shapes = ", ".join(str(array.shape) for array in arrays.values())
        raise SpcError(f"{path} holds no stack (count, rows, columns), but only {shapes}.")
    pictures = _channels_last(_choose(stacks, split, "image|picture|scene|^x", path), path)
    if not labelled:
        return Stack(str(path), pictures)

    twin = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    source = labels or (twin if twin != path and twin.is_file() else path)
    lists = {
        key: array
        for key, array in (arrays if source == path else open_arrays(source)).items()
        if array.ndim in (1, 2) and len(array) == len(pictures)
    }
    if not lists:
        raise SpcError(
            f"{source} holds no list of {len(pictures)} labels, one for each picture. "
            "Name a .npy, .npz or IDX file of them with --labels."
        )
    chosen = _choose(lists, split, _LABEL_WORDS, source)
    return Stack(str(path), pictures, _class_names(np.asarray(chosen), source))


def read_labels(path: Path) -> Array:
    """The classes in a file that holds nothing else, as texts."""
    lists = {key: array for key, array in open_arrays(path).items() if array.ndim in (1, 2)}
    return _class_names(np.asarray(_choose(lists, "train", _LABEL_WORDS, path)), path)


def _choose(arrays: dict[str, Array], split: Split, usual: str, path: Path) -> Array:
    """The only array, or the only one that is left by the split's name and the usual names."""
    keys = list(arrays)
    if any(re.search("train|test", key, re.IGNORECASE) for key in keys):
        keys = [key for key in keys if re.search(_SPLIT_WORDS[split], key, re.IGNORECASE)]
    if len(keys) > 1:
        keys = [key for key in keys if re.search(usual, key, re.IGNORECASE)]
    if len(keys) != 1:
        raise SpcError(
            f"Cannot tell which of {', '.join(arrays)} in {path} to {split} on. "
            f"Call the arrays {split}_images and {split}_labels."
        )
    return arrays[keys[0]]


def _channels_last(stack: Array, path: Path) -> Array:
    if stack.ndim == 3 and stack.shape[2] >= 4 and stack.size:
        return stack[..., None]
    places = [axis for axis in (1, 3) if stack.ndim == 4 and stack.shape[axis] in (1, 3, 4)]
    if len(places) != 1 or not stack.size:
        raise SpcError(
            f"{path} has the shape {stack.shape}. It must be (count, rows, columns), or have "
            "1, 3 or 4 colour channels either just before the rows or after the columns."
        )
    return np.moveaxis(stack, places[0], 3)


def _class_names(labels: Array, path: Path) -> Array:
    """Whole numbers, texts or one-hot rows as texts."""
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
            raise SpcError(f"The labels in {path} have several columns, but are not one-hot.")
        labels = labels.argmax(1)
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "replace")
    elif labels.dtype.kind == "f" and np.isfinite(labels).all() and not (labels % 1).any():
        labels = labels.astype(int)
    if labels.dtype.kind not in "biuU":
        raise SpcError(f"The labels in {path} must be whole numbers or text.")
    return labels.ravel().astype(str)
