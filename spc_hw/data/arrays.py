"""Arrays from `.npy`, `.npz` and IDX files, which may be larger than memory."""

import gzip
import io
import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from spc_hw.archives import DAMAGE, open_npy
from spc_hw.arrays import Array
from spc_hw.data.storage import store
from spc_hw.errors import SpcError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_CHUNK = 2**22
MOST_BYTES = 2**40


def open_arrays(path: Path) -> dict[str, Array]:
    """Each by its name. A file of one array gives it the empty name."""
    if path.suffix.lower() == ".npy":
        return {"": open_npy(path)}
    try:
        if path.suffix.lower() != ".npz":
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                return {"": read_idx(file)}
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name.removesuffix(".npy"): _read_npy(archive.open(name)) for name in names}
    except DAMAGE as error:
        raise SpcError(f"{path} is not a whole .npz or IDX file: {error}") from error


def read_idx(file: IO[bytes] | io.BufferedIOBase) -> Array:
    """One IDX array: two zero bytes, its type, its number of axes, their lengths, the values."""
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise ValueError("it does not begin as one")
    shape = np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist()
    return _values(file, np.dtype(_IDX_TYPES[magic[2]]), shape).reshape(shape)


def _read_npy(file: IO[bytes]) -> Array:
    """NumPy's own reader would hold it all in memory, and trust the size that it claims."""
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
