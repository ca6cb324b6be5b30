"""Reading `.npz` and `.npy` files safely."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from pydantic import BaseModel, ValidationError

from spc_hw.arrays import Array
from spc_hw.errors import SpcError, explain

MOST_UNPACKED_BYTES = 2**31
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(ValueError, SyntaxError, TokenError, TypeError, OverflowError, MemoryError),
)
"""What reading a damaged file raises: from its zip container, and from an array's header."""


def open_npy(path: Path) -> Array:
    """As a read-only memory map."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except DAMAGE as error:
        raise SpcError(f"{path} is not a whole .npy file of numbers ({error}).") from error


@contextmanager
def read_archive(
    file: IO[bytes], name: str, kind: str, text_key: str, cure: str
) -> Iterator[np.lib.npyio.NpzFile]:
    """The arrays of a `kind` of file. Whatever goes wrong in the block is blamed on `name`."""
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if sum(entry.file_size for entry in archive.zip.infolist()) > MOST_UNPACKED_BYTES:
                raise SpcError(
                    f"It unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB."
                )
            yield archive
    except SpcError as error:
        raise SpcError(f"{name}: {error}") from error
    except ValidationError as error:
        raise SpcError(f"{name}: '{text_key}' is not valid: {explain(error)}") from error
    except DAMAGE as error:
        raise SpcError(f"{name} is not a whole .npz {kind} ({error}). {cure}") from error


class _Versioned(BaseModel, defer_build=True):
    format: int = 1


def check_format(text: str, newest: int) -> None:
    """Refuse JSON text of a later format, whatever else is in it."""
    if (number := _Versioned.model_validate_json(text).format) > newest:
        raise SpcError(f"Its format is {number}, and this spc-hw reads {newest}. Upgrade it.")


def holds(path: Path, key: str) -> bool:
    """Whether `path` is an `.npz` with that array."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{key}.npy" in archive.namelist()
    except DAMAGE:
        return False
