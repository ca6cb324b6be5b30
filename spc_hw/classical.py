"""The standard sets of patterns, and the orders in which their first few are chosen."""

from pathlib import Path
from typing import Literal

import numpy as np

from spc_hw.arrays import Array, Shape
from spc_hw.errors import SpcError
from spc_hw.operators import Fourier, Hadamard, Matrix, Operator, Raster
from spc_hw.operators.separable import LARGEST_SIDE, fourier_indices
from spc_hw.patterns import Meta, PatternSet

ORDERS = {
    "hadamard": ("zig-zag", "cake-cutting", "sequency", "natural", "variance"),
    "fourier": ("circular", "variance"),
    "random": (),
    "raster": (),
}
"""The first of each family is its default."""
_MOST_RANDOM_ENTRIES = 2**28
_SCENE_PIXELS_AT_ONCE = 2**22


def make_patterns(
    family: str,
    shape: Shape,
    count: int | None = None,
    *,
    order: str | None = None,
    steps: int | None = None,
    scenes: Array | None = None,
    seed: int = 0,
) -> PatternSet:
    """The first `count` patterns of a family, or all. The order `variance` needs `scenes`.

    `steps` are those of Fourier patterns: 4, or 3, when `count` is rounded down to whole triples.
    """
    family = family.strip().lower()
    if family not in ORDERS:
        raise SpcError(f"There are no {family} patterns. Choose {', '.join(ORDERS)}.")
    order = _order(family, order)
    if not all(1 <= side <= LARGEST_SIDE for side in shape):
        raise SpcError(f"The sides of these patterns go from 1 to {LARGEST_SIDE}.")
    if steps not in ((None, 3, 4) if family == "fourier" else (None,)):
        raise SpcError("--steps is for Fourier patterns, and is 3 or 4.")
    if (order == "variance") != (scenes is not None):
        raise SpcError("--order variance and --data go together.")

    operator: Operator
    pixels = shape[0] * shape[1]
    if family == "hadamard":
        every = Hadamard(shape, np.arange(pixels))
        ranked = _hadamard_order(every, order, scenes)
        operator = Hadamard(shape, ranked[: _checked(count, pixels)])
    elif family == "fourier":
        operator = _fourier(shape, count, 3 if steps == 3 else 4, scenes)
    elif family == "raster":
        if count not in (None, pixels):
            raise SpcError(f"A raster has one pattern for each of its {pixels} pixels.")
        operator = Raster(shape)
    else:
        count = _checked(count, pixels)
        if count * pixels > _MOST_RANDOM_ENTRIES:
            most = _MOST_RANDOM_ENTRIES // pixels
            raise SpcError(f"Random patterns are stored whole. At this size, pass --count {most}.")
        bits = np.random.default_rng(seed).integers(2, size=(count, *shape), dtype=np.int8)
        operator = Matrix(2 * bits - 1)
    design = {"family": family, "order": order}
    return PatternSet(operator, meta=Meta(design=design, seed=seed if family == "random" else None))


def is_family(name: str) -> bool:
    """Whether `name` is like `hadamard` or `hadamard:sequency`, and is not that of a file."""
    return name.partition(":")[0].lower() in ORDERS and not Path(name).exists()


def named_patterns(name: str, shape: Shape, count: int | None = None) -> PatternSet:
    """From a family's name, with an order or a number of steps after a colon."""
    family, _, detail = name.lower().partition(":")
    steps, order = (int(detail), None) if detail in ("3", "4") else (None, detail or None)
    if "variance" in detail:
        raise SpcError(f"{name} depends on scenes. Make its file with spc patterns.")
    return make_patterns(
        family, shape, None if family == "raster" else count, order=order, steps=steps
    )


def _order(family: str, wanted: str | None) -> str | None:
    orders = ORDERS[family]
    if wanted is None:
        return next(iter(orders), None)
    letters = "".join(filter(str.isalpha, wanted.lower()))
    for order in orders:
        if letters.removeprefix("data") == order.replace("-", ""):
            return order
    choices = f"Choose {', '.join(orders)}." if orders else "Leave it out."
    raise SpcError(f"{family} patterns have no order {wanted!r}. {choices}")


def _checked(count: int | None, most: int) -> int:
    if count is not None and not 1 <= count <= most:
        raise SpcError(f"--count is {count}, and there are from 1 to {most} such patterns.")
    return count or most


def _sign_changes(size: int) -> Array:
    """Those of each row of Sylvester's matrix."""
    numbers = np.arange(size)
    bits = size.bit_length() - 1
    gray = numbers ^ (numbers >> 1)
    rows = sum(((gray >> bit & 1) << (bits - 1 - bit) for bit in range(bits)), 0 * numbers)
    return np.argsort(rows)


def _hadamard_order(every: Hadamard, order: str | None, scenes: Array | None) -> Array:
    height, width = every.shape
    rows, columns = np.divmod(every.indices, width)
    down, across = _sign_changes(height)[rows], _sign_changes(width)[columns]
    sequency = _sign_changes(every.pixels)[columns * height + rows]
    if scenes is not None:
        keys: tuple[Array, ...] = (-_variance(every, scenes), every.indices > 0)
    elif order == "zig-zag":
        keys = (across, down + across)
    elif order == "cake-cutting":
        keys = (sequency, (down + 1) * (across + 1))
    else:
        keys = (sequency if order == "sequency" else every.indices,)
    return np.lexsort(keys)


def _variance(operator: Operator, scenes: Array) -> Array:
    """That of each measurement over the scenes."""
    if len(scenes) < 2 or scenes.shape[1:] != operator.shape:
        raise SpcError("The order by variance needs two or more scenes of the patterns' size.")
    sums = np.zeros((2, operator.count))
    for batch in np.array_split(scenes, -(-scenes.size // _SCENE_PIXELS_AT_ONCE)):
        values = operator.forward(batch).astype(np.float64)
        sums += values.sum(0), np.square(values).sum(0)
    mean, square = sums / len(scenes)
    return np.asarray(square - mean**2)


def _fourier(
    shape: Shape, count: int | None, steps: Literal[3, 4], scenes: Array | None
) -> Fourier:
    frequencies = np.arange(shape[0] * shape[1])
    if scenes is None:
        rank = (
            np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1])).ravel().round(9)
        )
    else:
        every = Fourier(shape, 4, fourier_indices(shape, 4, frequencies))
        rank = -np.bincount(every.indices // 4, _variance(every, scenes), len(frequencies))
    indices = fourier_indices(shape, steps, np.lexsort((rank, frequencies > 0)))
    return Fourier(shape, steps, indices).first(_checked(count, len(indices)))
