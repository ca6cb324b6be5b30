"""Reading shot gathers, and restoring whole files of them."""

import csv
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spc_hw.archives import open_npy
from spc_hw.arrays import Array, Bits, Doubles
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file
from spc_hw.foreign.files import read_arrays
from spc_hw.patterns import PatternSet
from spc_hw.progress import console, track
from spc_training.seismic import segy
from spc_training.seismic.restoring import (
    WIDEST_GAP,
    Check,
    Design,
    Gather,
    fill_in,
    fillable,
    interpolate,
    live_traces,
)

MOST_SHOT_VALUES = 2**28
_CHECKED_GATHERS = 8
_VALUES_AT_ONCE = 2**20
Opened = tuple[Sequence[Gather], Sequence[Bits], np.dtype[np.generic]]
"""A copy's gathers, the traces of each that may hold data, and the type of the samples."""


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
            found = [shot for array in arrays for shot in _as_shots(array, path)]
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


def _as_shots(array: Array, path: Path) -> Array:
    if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or min(array.shape[-2:]) < 2:
        raise SpcError(
            f"{path} must hold numbers as (time, trace) or (shot, time, trace), not "
            f"{array.dtype} {array.shape}."
        )
    return array if array.ndim == 3 else array[None]


def write_receivers(mask: Bits, coordinates: Doubles | None, path: Path) -> None:
    """The receivers to deploy, counted from 1."""
    with whole_file(path) as partial, partial.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["receiver", *([] if coordinates is None else "xy")])
        for place in np.flatnonzero(mask):
            table.writerow([place + 1, *([] if coordinates is None else coordinates[place])])


def restore_file(
    source: PathLike, design: PathLike | PatternSet, out: PathLike, *, overwrite: bool = False
) -> dict[str, object]:
    """Copy a SEG-Y or `.npy` file with its missing traces filled in, and say what was done.

    The decoder is first tried on some recorded traces. Should linear interpolation restore those
    better, as on data unlike the design's, that is used instead.
    """
    source, out, decoder = Path(source), Path(out), Design(design)
    is_segy = source.suffix.lower() in segy.ENDINGS
    endings = segy.ENDINGS if is_segy else (".npy",)
    if not source.is_file():
        raise SpcError(f"There is no file {source}.")
    if source.suffix.lower() not in endings or out.suffix.lower() not in endings:
        raise SpcError(f"Both files must end in .npy, or both in {', '.join(segy.ENDINGS)}.")
    check_writable(out, overwrite)
    if out.exists() and out.samefile(source):
        raise SpcError(f"{out} is the file of recorded traces itself. Choose another name.")
    copy: Callable[..., AbstractContextManager[Opened]] = _segy_copy if is_segy else _npy_copy
    with whole_file(out) as partial, copy(source, partial, decoder.mask) as opened:
        return _restore(*opened, decoder, str(source))


def _restore(
    gathers: Sequence[Gather],
    usable: Sequence[Bits],
    kind: np.dtype[np.generic],
    design: Design,
    name: str,
) -> dict[str, object]:
    kept = [live_traces(gather, name) & may for gather, may in zip(gathers, usable, strict=True)]
    missing, filled = (sum(int(part(k).sum()) for k in kept) for part in (np.invert, fillable))
    if not missing:
        raise SpcError(f"{name} lacks no traces: none is blank, marked dead or left out.")
    network, linear = Check(design), Check(interpolate)
    for number in range(0, len(gathers), -(-len(gathers) // _CHECKED_GATHERS)):
        for check in (network, linear):
            check.add(gathers[number], kept[number])
    chosen = linear if linear.error < network.error else network
    if chosen is linear:
        console.print(
            "On these traces linear interpolation beats the decoder, and is used instead."
        )
    for number in track(range(len(gathers)), "Restoring"):
        fill_in(gathers[number], kept[number], chosen.fill, kind)
    if filled < missing:
        console.print(
            f"{missing - filled} traces stay blank, as they are in gaps of more than {WIDEST_GAP}."
        )
    return {
        "gathers": len(gathers),
        "recorded": sum(int(k.sum()) for k in kept),
        "restored": filled,
        "left_blank": missing - filled,
        "method": "linear" if chosen is linear else "network",
        "hidden_traces_snr_db": {"network": network.snr_db, "linear": linear.snr_db},
    }


@contextmanager
def _npy_copy(source: Path, target: Path, mask: Bits) -> Iterator[Opened]:
    """Gathers with just as many traces as the design keeps are spread out over its receivers."""
    stored = open_npy(source)
    shots = _as_shots(stored, source)
    if shots.shape[2] == mask.sum() and all(live_traces(shot, str(source)).all() for shot in shots):
        shape = (*stored.shape[:-1], len(mask))
        kind = np.lib.format.dtype_to_descr(stored.dtype)
        with target.open("wb") as file:  # through a memory map, a full disk would be a crash
            np.lib.format.write_array_header_1_0(
                file, {"descr": kind, "fortran_order": False, "shape": shape}
            )
            for shot in shots:
                for rows in np.array_split(shot, -(-shot.size // _VALUES_AT_ONCE)):
                    whole = np.zeros((len(rows), len(mask)), stored.dtype)
                    whole[:, mask] = rows
                    file.write(whole.tobytes())
    else:
        shutil.copyfile(source, target)
    copy = _as_shots(np.lib.format.open_memmap(target, "r+"), source)
    yield list(copy), [np.ones(copy.shape[2], bool)] * len(copy), copy.dtype


@contextmanager
def _segy_copy(source: Path, target: Path, mask: Bits) -> Iterator[Opened]:
    with segy.open_segy(source) as file:
        spreads = [_as_designed(file, spread, mask) for spread in segy.find_spreads(file, source)]
        segy.copy_with_gaps(file, source, spreads, target)
    with segy.open_segy(target, "r+") as file:
        firsts = np.cumsum([0, *(spread.width for spread in spreads)]).tolist()
        gathers = [segy.Traces(file, n, s.width) for n, s in zip(firsts, spreads, strict=False)]
        yield gathers, [~gather.marked_dead() for gather in gathers], file.dtype


def _as_designed(file: object, spread: segy.Spread, mask: Bits) -> segy.Spread:
    """A gather of just the design's receivers, numbered as they stand or simply one by one."""
    places, steps = np.flatnonzero(mask), np.diff(spread.places)
    if len(places) != len(spread.places):
        return spread
    counted = (
        spread.width == len(places)
        and live_traces(segy.Traces(file, spread.first, spread.width), "").all()
    )
    fits = counted or np.array_equal(steps, np.diff(places))
    return replace(spread, places=places, width=len(mask)) if fits else spread
