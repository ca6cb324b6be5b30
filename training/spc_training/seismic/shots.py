"""Shot gathers for a design, from SEG-Y, NumPy and MATLAB files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spc_hw.arrays import Array, Doubles
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.foreign.files import read_arrays
from spc_training.seismic import segy

MOST_SHOT_VALUES = 2**28


@dataclass(frozen=True)
class Shots:
    gathers: list[Array]
    """Each is (time, receivers)."""
    coordinates: Doubles | None
    """Those of the first gather's receivers."""


def read_shots(paths: Sequence[PathLike]) -> Shots:
    """The gathers of SEG-Y, NumPy and MATLAB files, in order. Of very many, an even choice."""
    gathers: list[Array] = []
    coordinates = None
    for path in map(Path, paths):
        if path.suffix.lower() in segy.ENDINGS:
            with segy.open_segy(path) as file:
                spreads = segy.find_spreads(file, path)
                every = -(-file.tracecount * len(file.samples) * len(paths) // MOST_SHOT_VALUES)
                if short := [s for s in spreads if len(s.places) < s.width]:
                    raise SpcError(
                        f"{path} is irregular: the gather from trace {short[0].first + 1} lacks "
                        "some receivers. A design needs whole gathers."
                    )
                runs = [segy.Traces(file, s.first, s.width) for s in spreads[::every]]
                coordinates = coordinates if gathers else runs[0].coordinates()
                found = [run[:, :] for run in runs]
        else:
            arrays = [array for array in read_arrays(path).values() if array.ndim > 1]
            found = [shot for array in arrays for shot in as_shots(array, path)]
        for number, gather in enumerate(found, start=1):
            if not np.isfinite(gather).all():
                raise SpcError(f"{path}: gather {number} holds NaN or infinity.")
            if gather.shape[1] != (gathers or found)[0].shape[1]:
                raise SpcError(
                    f"{path} is irregular: gather {number} has {gather.shape[1]} receivers, and "
                    f"the first has {(gathers or found)[0].shape[1]}. A mask is for one spread."
                )
        if not found:
            raise SpcError(f"{path} holds no array (time, trace) or (shot, time, trace).")
        gathers += found
    return Shots(gathers, coordinates)


def as_shots(array: Array, path: Path) -> Array:
    if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or min(array.shape[-2:]) < 2:
        raise SpcError(
            f"{path} must hold numbers as (time, trace) or (shot, time, trace), not "
            f"{array.dtype} {array.shape}."
        )
    return array if array.ndim == 3 else array[None]


def split_shots(shots: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """The last sixth validate, and as neighbours are alike, with many a few between are unused.

    A lone gather is split in time: its third quarter validates.
    """
    if len(shots) == 1:
        first, second, third, fourth = np.array_split(shots[0], 4)
        return [np.vstack([first, second]), fourth], [third]
    held = max(len(shots) // 6, 1)
    return list(shots[: -held - len(shots) // 10]), list(shots[-held:])
