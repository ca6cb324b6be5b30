"""SEG-Y files as gathers, with the places of any traces that have been left out."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from spc_hw.arrays import Array, Bits, Doubles
from spc_hw.errors import SpcError, require_extra

ENDINGS = (".sgy", ".segy", ".seg")
# Trace header fields, by their first byte.
_RECORD, _CHANNEL, _CDP, _INLINE, _CROSSLINE, _IN_LINE, _IN_FILE = 9, 13, 21, 189, 193, 1, 5
_KIND, _SCALAR, _SAMPLES = 29, 71, 115
_POSITIONS = ((81, 85), (181, 185))  # the receiver's, and else the midpoint's
_NUMBERINGS = (
    (_RECORD, _CHANNEL),
    (_INLINE, _CROSSLINE),
    (_RECORD, _CDP),
    (None, _CDP),
    (_RECORD, _IN_LINE),
    (None, _IN_LINE),
    (None, _IN_FILE),
)
"""What tells gathers apart, and what counts the traces within one. The first that fits is used."""
_INTERPOLATED = (1, 5, 13, 17, 21, 37, 41, 73, 77, 81, 85, 181, 185, 193, 197)
_DEAD, _HEADER_BYTES, _FORMAT_AT = 2, 240, 3224
_FORMATS = {1, 2, 3, 5, 6, 8, 9, 10, 11, 12, 16}
_MOST_PLACES_PER_TRACE = 20


@contextmanager
def open_segy(path: Path, mode: str = "r") -> Iterator[Any]:
    require_extra("seismic", "Reading SEG-Y", "segyio")
    import segyio

    try:
        file = segyio.open(path, mode, ignore_geometry=True, endian=_byte_order(path))
    except (RuntimeError, OSError, IndexError, ValueError) as error:
        raise SpcError(
            f"{path} is cut short, or its traces are not all of one length ({error})."
        ) from error
    with file:
        lengths = np.unique(file.attributes(_SAMPLES)[:])
        if np.count_nonzero(lengths) > 1 or len(file.samples) < 2:
            raise SpcError(f"{path} is irregular: its traces have the lengths {lengths[:5]}.")
        yield file


def _byte_order(path: Path) -> str:
    """The one in which the binary header names a format of samples."""
    with path.open("rb") as file:
        file.seek(_FORMAT_AT)
        code = file.read(2)
    for order in ("big", "little"):
        if int.from_bytes(code, order) in _FORMATS:
            return order
    raise SpcError(f"{path} is no SEG-Y file, or is cut short: it names no known sample format.")


class Traces:
    """A run of a file's traces, like an array (time, traces)."""

    def __init__(self, file: Any, first: int, count: int) -> None:
        self._file, self._numbers = file, range(first, first + count)
        self.shape = (len(file.samples), count)

    def __getitem__(self, part: tuple[slice, slice]) -> Array:
        numbers = self._numbers[part[1]]
        return np.asarray(self._file.trace.raw[numbers.start : numbers.stop].T[part[0]])

    def __setitem__(self, place: tuple[slice, int], values: Array) -> None:
        trace = self._file.trace.raw[self._numbers[place[1]]]
        trace[place[0]] = values
        self._file.trace[self._numbers[place[1]]] = trace

    def marked_dead(self) -> Bits:
        return np.asarray(self._field(_KIND) == _DEAD)

    def coordinates(self) -> Doubles | None:
        """(traces, 2), if the headers have them."""
        scalars = self._field(_SCALAR).astype(np.float64)
        sizes = np.abs(scalars).clip(1)
        for fields in _POSITIONS:
            if (stored := np.array([self._field(field) for field in fields])).any():
                return np.asarray(np.where(scalars < 0, stored / sizes, stored * sizes).T)
        return None

    def _field(self, field: int) -> Array:
        return np.asarray(self._file.attributes(field)[self._numbers.start : self._numbers.stop])


@dataclass(frozen=True)
class Spread:
    """Where the traces of one gather stand in its row of receivers."""

    first: int
    """The number of its first trace in the file."""
    places: Array
    width: int


def find_spreads(file: Any, path: Path) -> list[Spread]:
    """A jump in the numbers that count a gather's traces means that some have been left out."""
    count, steady = file.tracecount, True
    for outer, inner in _NUMBERINGS:
        groups = np.zeros(count, int) if outer is None else file.attributes(outer)[:]
        numbers, within = file.attributes(inner)[:].astype(np.int64), np.diff(groups) == 0
        steps, edges = np.diff(numbers)[within], [0, *np.flatnonzero(~within) + 1, count]
        if not steps.any() or 2 * len(edges) > count + 2:
            continue
        returning = len(np.unique(groups)) < len(edges) - 1
        if returning or (steps * np.sign(steps[0]) <= 0).any() or _is_stack(file, outer):
            steady = _is_stack(file, outer) and steady
            continue
        if not steady and inner in (_IN_LINE, _IN_FILE):
            break
        return _spreads(numbers * np.sign(steps[0]), edges, int(np.gcd.reduce(steps)), path)
    if not steady:
        raise SpcError(
            f"{path} is irregular: within a gather, its trace numbers repeat or are out of order. "
            "Sort it by shot and then by channel."
        )
    return [Spread(0, np.arange(count), count)]


def _is_stack(file: Any, outer: int | None) -> bool:
    """In a stacked line each trace has its own CDP, and the shot numbers are only left over."""
    return outer == _RECORD and bool((np.diff(file.attributes(_CDP)[:]) > 0).all())


def _spreads(numbers: Array, edges: list[int], step: int, path: Path) -> list[Spread]:
    """Gathers that number the same receivers share one row, so that its ends can be missing."""
    runs = [numbers[start:end] for start, end in pairwise(edges)]
    low, high = numbers.min(), numbers.max()
    shared = (
        high - low <= 1.25 * max(np.ptp(run) for run in runs) and not ((numbers - low) % step).any()
    )
    if shared and len(runs) > 1 and runs[-1][-1] < min(run[-1] for run in runs[:-1]) == high:
        raise SpcError(
            f"{path} looks cut short: only its last gather ends before the last receiver. If "
            "those traces were never recorded, add them as blank ones."
        )
    spreads = []
    for first, run in zip(edges, runs, strict=False):
        start, end = (low, high) if shared else (run[0], run[-1])
        spreads.append(Spread(first, (run - start) // step, int(end - start) // step + 1))
    if sum(spread.width for spread in spreads) > _MOST_PLACES_PER_TRACE * len(numbers):
        raise SpcError(f"{path} is irregular: its trace numbers are far from evenly spaced.")
    return spreads


def copy_with_gaps(file: Any, source: Path, spreads: list[Spread], target: Path) -> None:
    """Copy every byte, and put in a blank trace for each that was left out.

    Its header is that of its nearest neighbour, with numbers and coordinates interpolated.
    """
    if all(len(spread.places) == spread.width for spread in spreads):
        shutil.copyfile(source, target)
        return
    size = _HEADER_BYTES + len(file.samples) * file.dtype.itemsize
    kind = np.dtype("i4").newbyteorder(">" if file.endian == "big" else "<")
    start = source.stat().st_size - file.tracecount * size
    with source.open("rb") as old, target.open("wb") as new:
        new.write(old.read(start))
        for spread in spreads:
            _copy_spread(old, new, start + spread.first * size, size, kind, spread)


def _copy_spread(
    old: IO[bytes], new: IO[bytes], start: int, size: int, kind: np.dtype[Any], spread: Spread
) -> None:
    def read(number: int, length: int) -> bytes:
        old.seek(start + number * size)
        return old.read(length)

    places, words = spread.places, np.array(_INTERPOLATED) // 4
    for place in range(spread.width):
        after = int(np.searchsorted(places, place))
        if after < len(places) and places[after] == place:
            new.write(read(after, size))
            continue
        right = min(max(after, 1), len(places) - 1)
        left = max(right - 1, 0)
        first, second = (np.frombuffer(read(n, _HEADER_BYTES), kind) for n in (left, right))
        share = (place - places[left]) / max(places[right] - places[left], 1)
        header = (second if share > 0.5 else first).copy()
        header[words] = np.rint(first[words] * (1 - share) + second[words] * share).clip(
            -(2**31), 2**31 - 1
        )
        new.write(header.tobytes().ljust(size, b"\0"))
