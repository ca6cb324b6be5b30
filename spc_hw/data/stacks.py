"""Many pictures in one file: `.npy`, `.npz` or IDX. It may be larger than memory."""

import gzip
import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import numpy as np

from spc_hw.archives import DAMAGE
from spc_hw.arrays import Array, Floats, Shape
from spc_hw.data.scenes import gather, store
from spc_hw.errors import SpcError
from spc_hw.pictures import fit, to_unit_range
from spc_hw.progress import track

Split = Literal["train", "test"]
_SPLIT_WORDS = {"train": "train", "test": "test|t10k"}
_LABEL_WORDS = "label|class|target|^y"
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow makes pictures grey
_CHUNK = 2**22
MOST_BYTES = 2**40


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

    def grey(self, numbers: Array | int) -> Floats:
        """Some of the pictures, in [0, 1]."""
        values = to_unit_range(self.pictures[numbers], self.name)
        if values.shape[-1] == 4:
            values = values[..., :3] * values[..., 3:]
        return values[..., 0] if values.shape[-1] == 1 else values @ _LUMA

    def read(self, numbers: Iterable[int]) -> Iterator[tuple[int, Floats]]:
        """Each of these pictures, with its number."""
        return ((number, self.grey(number)) for number in track(list(numbers), "Reading pictures"))

    def scenes(self, numbers: Array, shape: Shape) -> Floats:
        step = max(_CHUNK // max(math.prod(self.shape), math.prod(shape)), 1)
        starts = track(range(0, len(numbers), step), "Reading pictures")
        return gather((fit(self.grey(numbers[at : at + step]), shape) for at in starts), shape)


def find_idx(folder: Path, split: Split) -> Path | None:
    """The pictures of one split, in a folder that is laid out as MNIST is."""
    name = re.compile(rf"(.*-)?({_SPLIT_WORDS[split]})-images[-.]idx3-ubyte(\.gz)?", re.IGNORECASE)
    found = sorted(path for path in folder.iterdir() if name.fullmatch(path.name))
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise SpcError(f"{folder} holds several IDX sets, such as {found[0].name}. Name one file.")
    return found[0] if found else None


def read_stack(path: Path, split: Split, labelled: bool, labels: Path | None = None) -> Stack:
    """The pictures in `path`. Their classes come from `labels`, the same `.npz` or an IDX twin."""
    arrays = _arrays(path)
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
        for key, array in (arrays if source == path else _arrays(source)).items()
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
    lists = {key: array for key, array in _arrays(path).items() if array.ndim in (1, 2)}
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


def _arrays(path: Path) -> dict[str, Array]:
    with _reading(path):
        if path.suffix.lower() == ".npy":
            return {"": np.lib.format.open_memmap(path, mode="r")}
        if path.suffix.lower() != ".npz":
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                return {"": read_idx(file)}
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name.removesuffix(".npy"): _read_npy(archive.open(name)) for name in names}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise SpcError(f"{path} is not a whole .npy, .npz or IDX file: {error}") from error


def read_idx(file: IO[bytes] | io.BufferedIOBase) -> Array:
    """One IDX array: two zero bytes, its type, its number of axes, their lengths, the values."""
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise ValueError("it does not begin as one")
    shape = np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist()
    return _values(file, np.dtype(_IDX_TYPES[magic[2]]), shape).reshape(shape)


def _read_npy(file: IO[bytes]) -> Array:
    npy = np.lib.format
    with file:
        short = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        shape, fortran, dtype = header(file)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded")
        return _values(file, dtype, list(shape)).reshape(shape, order="F" if fortran else "C")


def _values(file: IO[bytes] | io.BufferedIOBase, dtype: np.dtype, shape: list[int]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if size > MOST_BYTES:
        raise ValueError(f"it claims {size} bytes, and the limit is 1 TiB")
    pieces = (file.read(min(_CHUNK, size - start)) for start in range(0, size, _CHUNK))
    content = store(iter(lambda: next(pieces, b""), b""))
    if len(content) < size:
        raise ValueError(f"it ends after {len(content)} of {size} bytes")
    return content.view(dtype)
