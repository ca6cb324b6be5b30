"""Restoring whole files of shot gathers."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from spc_hw.archives import open_npy
from spc_hw.arrays import Bits
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file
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
from spc_training.seismic.shots import as_shots

_CHECKED_GATHERS = 8
_VALUES_AT_ONCE = 2**20
Opened = tuple[Sequence[Gather], Sequence[Bits], np.dtype[np.generic]]
"""A copy's gathers, the traces of each that may hold data, and the type of the samples."""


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
    shots = as_shots(stored, source)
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
    copy = as_shots(np.lib.format.open_memmap(target, "r+"), source)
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
