"""From the arrays in a file to measurements: which hold the readings, and how they are arranged."""

from pathlib import Path

import numpy as np

from spc_hw.arrays import Array, Doubles
from spc_hw.errors import SpcError
from spc_hw.foreign.files import Arrays, counts_evenly, find, listed
from spc_hw.foreign.layout import Arrangement, Layout
from spc_hw.foreign.waveforms import average_masks
from spc_hw.patterns import PatternSet
from spc_hw.progress import console


def measurements_in(arrays: Arrays, path: Path, patterns: PatternSet, layout: Layout) -> Doubles:
    """(frames, M), on the readings' own scale, from the arrays of the file at `path`."""
    if len(arrays) == 1 and (only := next(iter(arrays.values()))).ndim == 2:
        arrays = _as_columns(only)
    trigger = arrays[find(arrays, layout.trigger, path)] if layout.trigger else None
    index = _index(arrays, layout, path)
    chosen = _chosen(arrays, layout, patterns, path, besides=[trigger, index])
    if not all(np.isfinite(array).all() for array in chosen.values()):
        raise SpcError(f"{path} holds NaN or infinity among its readings.")
    table = np.column_stack([*chosen.values()]).astype(np.float64)
    if trigger is not None:
        if table.shape != (len(trigger), 1):
            raise SpcError(f"Which of {listed(list(chosen))} is the photodiode? Pass --select.")
        table = average_masks(table[:, 0], trigger, patterns.count)[:, None]
    if index is not None:
        table = _unshuffled(table, index, path)
    values, arrangement = _in_order(table, list(chosen), patterns, layout, path)
    arrangement = arrangement or _guess(values, patterns, path)
    return _measurements(values, arrangement, patterns, layout.frames, path)


def _as_columns(matrix: Array) -> Arrays:
    return {str(number): column for number, column in enumerate(matrix.T, start=1)}


def _index(arrays: Arrays, layout: Layout, path: Path) -> Array | None:
    """The column that is named, or else one that holds each row number once, out of order."""
    if layout.index:
        return arrays[find(arrays, layout.index, path)]
    shuffled = [
        name
        for name, array in arrays.items()
        if array.ndim == 1
        and len(array) >= 8
        and array.min() in (0, 1)
        and not counts_evenly(array)
        and (np.diff(np.sort(array)) == 1).all()
    ]
    if len(shuffled) > 1:
        raise SpcError(f"{path}: which of {listed(shuffled)} numbers the patterns? Pass --index.")
    if shuffled:
        console.print(f"Putting the rows in the order of the column {shuffled[0]}.")
    return arrays[shuffled[0]] if shuffled else None


def _chosen(
    arrays: Arrays, layout: Layout, patterns: PatternSet, path: Path, besides: list[Array | None]
) -> Arrays:
    if layout.select:
        chosen = {name: arrays[name] for name in (find(arrays, n, path) for n in layout.select)}
    elif len(arrays) in (patterns.count, 2 * patterns.count) and len(arrays) > 8:
        chosen = arrays  # a frame to a row
    else:
        chosen = {
            name: array
            for name, array in arrays.items()
            if all(array is not other for other in besides)
            and not counts_evenly(array)
            and array.size != patterns.count * patterns.pixels
        }
    shapes = {array.shape for array in chosen.values()}
    if len(shapes) != 1 or len(*shapes) > 2 or (len(*shapes) == 2 and len(chosen) > 1):
        raise SpcError(
            f"{path}: which of {listed(list(arrays))} holds the readings? Pass --select."
        )
    return chosen


def _unshuffled(table: Doubles, index: Array, path: Path) -> Doubles:
    """Rows that share a number are a pair or later frames, and keep their order."""
    numbers, repeats = np.unique(index, return_counts=True)
    complete = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all() and not np.ptp(repeats)
    if len(index) != len(table) or not complete:
        raise SpcError(f"{path}: the index lacks or repeats some numbers. Is the file cut short?")
    if np.array_equal(index[::2], index[1::2]):
        return _unshuffled(table.reshape(len(table) // 2, -1), index[::2], path).reshape(
            table.shape
        )
    order = np.argsort(index, kind="stable").reshape(len(numbers), -1)
    return table[order.T.ravel()]


def _in_order(
    table: Doubles, names: list[str], patterns: PatternSet, layout: Layout, path: Path
) -> tuple[Doubles, Arrangement | None]:
    """The table as one list, frame after frame, and its arrangement if that is known by now."""
    count, (rows, columns) = patterns.count, table.shape
    if columns == 1 or layout.frames_in:
        return (table.T if layout.frames_in == "columns" else table).ravel(), layout.layout
    if columns == 2 and rows % count == 0:
        if layout.layout == "pairs" or (
            layout.layout is None and _paired(table[:, 0], table[:, 1])
        ):
            negative_first = "neg" in names[0].lower() or "pos" in names[1].lower()
            return table[:, :: -1 if negative_first else 1].ravel(), "pairs"
        raise SpcError(
            f"{path}: are {listed(names)} a pair's readings, or two frames? "
            "Pass --layout pairs or --frames-in columns, or pick one with --select."
        )
    sizes = (count, count + 1, 2 * count)
    if columns in sizes and counts_evenly(table[0]):
        table, rows = table[1:], rows - 1
    numbered = all(name.isdecimal() for name in names) or len(names) == 1
    if (columns in sizes) == (rows in sizes) or not (columns in sizes or numbered):
        raise SpcError(
            f"{path}: cannot tell how {rows} rows of {listed(names)} fit {count} patterns. Pass "
            "--select for the readings, or --frames-in rows or columns. Is the file cut short?"
        )
    frames = table if columns in sizes else table.T
    return frames.ravel(), layout.layout or _guess(frames[0], patterns, path)


def _paired(first: Doubles, second: Doubles) -> bool:
    """The two masks of a pair share all the light, so their sum varies less than they differ."""
    return bool(np.std(first + second) < 0.4 * np.std(first - second))


def _guess(values: Doubles, patterns: PatternSet, path: Path) -> Arrangement:
    count, signs = patterns.count, patterns.operator.low < 0
    if len(values) >= 2 * count:
        frame = values[: 2 * count]
        found: dict[Arrangement, bool] = {
            "pairs": _paired(frame[::2], frame[1::2]),
            "split": _paired(frame[:count], frame[count:]),
        }
        if sum(found.values()) == 1:
            return max(found, key=lambda arrangement: found[arrangement])
    balanced = 0.1 < (values > 0).mean() < 0.9
    if len(values) < count or (balanced if signs else len(values) % (2 * count)):
        return "signed"
    raise SpcError(
        f"{path}: its {len(values)} values do not show how they go with the {count} patterns. It "
        "may be cut short. If not, pass --layout signed, pairs, split or single."
    )


def _measurements(
    values: Doubles, arrangement: Arrangement, patterns: PatternSet, frames: int | None, path: Path
) -> Doubles:
    count, signs = patterns.count, patterns.operator.low < 0
    white = patterns.measure(np.ones(patterns.shape))
    all_on = np.flatnonzero(white > (patterns.pixels - 0.25) * patterns.operator.high)
    if arrangement == "single" and signs and patterns.block:
        raise SpcError(f"{path}: single masks of ±1 blocks cannot be read. Pass their differences.")
    extra = arrangement == "single" and signs and (not all_on.size or len(values) == count + 1)
    size = 2 * count if arrangement in ("pairs", "split") else count + int(extra)
    whole, left = divmod(len(values), size)
    if whole < (frames or 1) or (left and not frames):
        cure = f"To decode the whole ones, pass --frames {whole}. " if whole else ""
        raise SpcError(
            f"{path} is cut short, or belongs to other patterns: a frame has {size} values, and "
            f"it holds {whole} frames and {left} values. {cure}For a waveform, pass --trigger."
        )
    table = values[: (frames or whole) * size].reshape(-1, size)
    if arrangement in ("pairs", "split"):
        on, off = (table[:, ::2], table[:, 1::2]) if arrangement == "pairs" else np.hsplit(table, 2)
        return on - off if signs else on
    if arrangement == "single" and signs:
        return 2 * table[:, :count] - table[:, [-1 if extra else all_on[0]]]
    return table
