"""The arrays of numbers in a file of any kind that we read."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from spc_hw.archives import open_npy, read_archive
from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.foreign.text import read_table

Arrays = dict[str, Array]


def read_arrays(path: Path, decimal: str | None = None) -> Arrays:
    """Each variable, channel or column by its name. Single values are left out."""
    if not path.is_file():
        raise SpcError(f"There is no file {path}.")
    ending = path.suffix.lower()
    found: Mapping[str, object]
    if ending == ".npz":
        with path.open("rb") as file, read_archive(file, str(path), "file", "", "") as archive:
            found = dict(archive)
    elif ending == ".npy":
        found = {path.stem: open_npy(path)}
    elif ending in _READERS:
        try:
            found = _READERS[ending](path)
        except Exception as error:  # these libraries' errors share no narrower base
            raise SpcError(f"{path} is not a whole {ending} file ({error}).") from error
    else:
        table, names = read_table(path, decimal)
        return {names[0]: table[0]} if len(table) == 1 else dict(zip(names, table.T, strict=True))
    arrays = dict(numeric_arrays(found, ""))
    if not arrays:
        raise SpcError(f"{path} holds no array of real numbers.")
    return arrays


def _read_mat(path: Path) -> Mapping[str, object]:
    """In a process of its own, because some damaged files crash SciPy's reader."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "arrays.npz")
        command = [sys.executable, "-P", "-m", "spc_hw.foreign.matlab", str(path), str(copy)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ValueError(done.stderr.strip().rpartition("\n")[2] or "it crashed the reader")
        with np.load(copy) as archive:
            return {key.removeprefix("/"): array for key, array in archive.items()}


def _read_tdms(path: Path) -> Mapping[str, object]:
    from nptdms import TdmsFile

    file = TdmsFile.read(path)
    if file.file_status.incomplete_final_segment:
        raise ValueError("its last segment is cut short")
    return {group.name: {c.name: c[:] for c in group.channels()} for group in file.groups()}


_READERS = {".mat": _read_mat, ".tdms": _read_tdms}


def numeric_arrays(found: Mapping[str, object], prefix: str) -> Iterator[tuple[str, Array]]:
    """Those in nested mappings, named by their paths."""
    for name, value in found.items():
        if isinstance(value, Mapping):
            yield from numeric_arrays(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1:
            yield prefix + name, value.squeeze()


def find(arrays: Arrays, wanted: str, path: Path) -> str:
    """The full name of the array that a user means: by name, in any case, or counted from 1."""
    short = wanted.strip().casefold()
    matches = [
        name for name in arrays if short in (name.casefold(), name.casefold().split("/")[-1])
    ]
    if not matches and short.isdecimal() and 0 < int(short) <= len(arrays):
        matches = [list(arrays)[int(short) - 1]]
    if len(matches) != 1:
        raise SpcError(f"{path} has no single {wanted!r}. It holds {listed(list(arrays))}.")
    return matches[0]


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + " and more" * (len(names) > 12)


def counts_evenly(values: Array) -> bool:
    """Whether these are row numbers or times."""
    if values.ndim != 1 or len(values) < 8:
        return False
    steps = np.diff(values.astype(np.float64))
    return bool(steps.mean() > 0 and np.ptp(steps) <= 0.5 * steps.mean())
