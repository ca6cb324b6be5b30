"""Trying the usual orders and layouts on a file of readings whose picture comes out wrong."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from spc_hw.arrays import Floats, Shape
from spc_hw.classical import ORDERS
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.foreign.files import read_arrays
from spc_hw.foreign.layout import Arrangement, Layout
from spc_hw.foreign.matrices import import_patterns
from spc_hw.foreign.readings import measurements_in
from spc_hw.linear import quick_estimate
from spc_hw.patterns import PatternSet
from spc_hw.progress import track

_SIDES = [2**power for power in range(2, 10)]


@dataclass(frozen=True)
class Trial:
    flags: list[str]
    """Those that make `spc decode` read the file this way."""
    picture: Floats
    likeness: float
    """The correlation of neighbouring pixels, across or down, whichever is less."""


def try_layouts(
    readings: PathLike, patterns: str = "hadamard", layout: Layout | None = None
) -> list[Trial]:
    """The first frame under each reading of the file that fits it, the most like a scene first.

    What `layout` states is not varied.
    """
    path, stated = Path(readings), layout or Layout()
    arrays = read_arrays(path, stated.decimal)
    trials: list[Trial] = []
    problems = []
    sets = list(_pattern_sets(patterns, stated, [array.size for array in arrays.values()]))
    for flags, chosen in track(sets, "Trying"):
        for arrangement in [stated.layout] if stated.layout else get_args(Arrangement):
            changed = stated.model_copy(update={"layout": arrangement})
            try:
                with redirect_stderr(io.StringIO()):  # its remarks would come once for each trial
                    frames = measurements_in(arrays, path, chosen, changed)
            except SpcError as problem:
                problems.append(problem)
                continue
            picture = quick_estimate(chosen.operator)(frames[0])
            trials.append(Trial([*flags, "--layout", arrangement], picture, _likeness(picture)))
    if not trials:
        raise SpcError(f"No usual layout fits. {problems[0] if problems else 'Give --size.'}")
    # Of two readings that give one picture, the plainer comes first.
    return sorted(trials, key=lambda trial: -round(trial.likeness, 4))


def _pattern_sets(
    source: str, stated: Layout, lengths: list[int]
) -> Iterator[tuple[list[str], PatternSet]]:
    """`lengths` are those of the file's arrays, which may hold a frame or several."""
    named = source == "hadamard"
    orders = [order for order in ORDERS["hadamard"][::-1] if order != "variance"]
    sources = [f"hadamard:{order}" for order in orders] if named else [source]
    sizes: Sequence[Shape | None] = [stated.size]
    if named and not stated.size:
        totals = {*lengths, sum(lengths)}
        sides = {side for total in totals for side in [s for s in _SIDES if s**2 <= total][-3:]}
        sizes = [(side, side) for side in sorted(sides)]
    axes = [stated.patterns_in] if stated.patterns_in or named else [None, "rows", "columns"]
    seen: set[str] = set()
    pixel_orders = [stated.order] if stated.order else ["row", "column"]
    for name, size, order, axis in product(sources, sizes, pixel_orders, axes):
        with suppress(SpcError):
            update = {"size": size, "order": order, "patterns_in": axis}
            chosen = import_patterns(name, stated.model_copy(update=update))
            if chosen.hash not in seen:
                seen.add(chosen.hash)
                flags = ["--patterns", name, *(["--size", f"{size[1]}x{size[0]}"] if size else [])]
                flags += ["--patterns-in", axis] if axis else []
                yield [*flags, "--order", order], chosen
    if not seen and not named:
        import_patterns(source, stated)  # for its error


def _likeness(picture: Floats) -> float:
    # A wrong layout puts most of the light in one pixel, so the extremes are cut off.
    tame = picture.clip(*np.quantile(picture, [0.01, 0.99]))
    if not (spread := float(tame.var())) or min(picture.shape) < 2:
        return 0.0
    roughest = max(float(np.square(np.diff(tame, axis=axis)).mean()) for axis in (0, 1))
    return (1 - roughest / (2 * spread)) * math.pow(spread / float(picture.var()), 0.25)
