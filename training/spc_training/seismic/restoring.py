"""Filling in missing traces, with no torch and a tile at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from spc_hw.arrays import Array, Bits, Floats
from spc_hw.decoding import open_session
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.patterns import PatternSet, load_patterns

TASK = "seismic"
WIDEST_GAP = 16
"""No decoder here sees across more missing traces."""
_TILE, _MARGIN = (2048, 256), (128, 24)
_HIDDEN_EVERY = 8
Fill = Callable[[Floats, Bits], Array]
"""From a gather (time, traces) and which traces were kept, to the whole gather."""


class Gather(Protocol):
    """Like an array (time, traces), which may be on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, part: tuple[slice, slice], /) -> Array: ...

    def __setitem__(self, place: tuple[slice, int], trace: Array, /) -> None: ...


class Design:
    """A receiver mask with its decoder. Calling it is a `Fill`, for any size and any mask."""

    def __init__(self, source: PathLike | PatternSet) -> None:
        self.patterns = load_patterns(source)
        if self.patterns.meta.task != TASK or self.patterns.decoder_onnx is None:
            raise SpcError(f"{source} is no receiver design. Make one with spc seismic design.")
        self.mask: Bits = self.patterns.patterns.ravel() > 0
        self._session = open_session(self.patterns)

    def __call__(self, gather: Floats, kept: Bits) -> Array:
        recorded = gather[:, kept].astype(np.float64)
        level, scale = recorded.mean(), np.ptp(recorded) or 1
        # Lifted clear of zero, so that a muted stretch of a recorded trace is not taken as missing.
        scaled = np.where(kept, (gather - level) / scale + 1, 0).astype(np.float32)
        try:
            (restored,) = self._session.run(None, {"measurements": scaled[None]})[0]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpcError(f"The design's decoder failed: {error}") from error
        return np.where(kept, gather, (restored - 1) * scale + level)


def interpolate(gather: Floats, kept: Bits) -> Array:
    """Linear interpolation from trace to trace."""
    places = np.flatnonzero(kept)
    between = np.interp(np.arange(len(kept)), places, np.arange(len(places)))
    left, share = between.astype(int), between % 1
    right = np.minimum(left + 1, len(places) - 1)
    return np.asarray(gather[:, places[left]] * (1 - share) + gather[:, places[right]] * share)


def snr_db(restored: Array, gather: Array) -> float:
    error = np.square(restored - gather, dtype=np.float64).mean()
    return float(10 * np.log10(gather.var(dtype=np.float64) / max(error, 1e-300)))


def psnr_db(restored: Array, gather: Array) -> float:
    """With the gather's range as the peak, as if it had been scaled to [0, 1]."""
    peak = float(gather.max()) - float(gather.min())
    return snr_db(restored, gather) + float(10 * np.log10(peak**2 / gather.var(dtype=np.float64)))


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[tuple[slice, slice], tuple[slice, slice]]]:
    """Each tile, and the same with its margins."""
    for corner in product(range(0, shape[0], _TILE[0]), range(0, shape[1], _TILE[1])):
        inner = [slice(start, start + size) for start, size in zip(corner, _TILE, strict=True)]
        outer = [
            slice(max(s.start - m, 0), s.stop + m) for s, m in zip(inner, _MARGIN, strict=True)
        ]
        yield (inner[0], inner[1]), (outer[0], outer[1])


def live_traces(gather: Gather, name: str) -> Bits:
    """A trace is missing if it is all NaN, or has one value throughout."""
    low, high = np.full((2, gather.shape[1]), [[np.inf], [-np.inf]])
    unknown = np.zeros(gather.shape[1], int)
    for tile, _ in _tiles(gather.shape):
        values, traces = gather[tile], tile[1]
        unknown[traces] += (~np.isfinite(values)).sum(0)
        low[traces] = np.minimum(low[traces], values.min(0))
        high[traces] = np.maximum(high[traces], values.max(0))
    if (spoilt := np.flatnonzero(unknown % gather.shape[0])).size:
        raise SpcError(f"{name}: part of trace {spoilt[0] + 1} is NaN or infinite.")
    return np.asarray((low < high) & (unknown == 0))


def fillable(kept: Bits) -> Bits:
    """The missing traces, less those of gaps that are too wide."""
    gaps = np.cumsum(kept)
    return np.asarray(~kept & (np.bincount(gaps, ~kept)[gaps] <= WIDEST_GAP) & kept.any())


def fill_in(gather: Gather, kept: Bits, fill: Fill, kind: np.dtype[np.generic]) -> None:
    """Write the traces that are `fillable`, as numbers of that `kind`, and touch no other."""
    wanted = fillable(kept)
    for (times, traces), outer in _tiles(gather.shape):
        if not wanted[traces].any():
            continue
        near = kept[outer[1]]
        restored = fill(np.where(near, gather[outer], 0), near)
        if not np.isfinite(restored).all():
            raise SpcError("The decoder gave NaN or infinity, so it is faulty. Train it again.")
        if np.issubdtype(kind, np.integer):
            limits = np.iinfo(kind.str)
            restored = np.rint(restored).clip(limits.min, limits.max)
        part = restored[times.start - outer[0].start :][: _TILE[0]].astype(kind)
        for trace in traces.start + np.flatnonzero(wanted[traces]):
            gather[times, int(trace)] = part[:, trace - outer[1].start]


@dataclass
class Check:
    """How well a `Fill` restores recorded traces that are hidden from it."""

    fill: Fill
    energy: float = 0.0
    error: float = 0.0

    def add(self, gather: Gather, kept: Bits) -> None:
        """Those of the first tile. Where it can, it hides traces between two recorded ones."""
        _, tile = next(_tiles(gather.shape))
        near = kept[tile[1]]
        values = np.where(near, gather[tile], 0).astype(np.float64)
        between = np.flatnonzero(near[:-2] & near[1:-1] & near[2:])[:: _HIDDEN_EVERY // 2] + 1
        hidden = between if between.size else np.flatnonzero(near)[1:-1:_HIDDEN_EVERY]
        if hidden.size:
            near = near.copy()
            near[hidden] = False
            restored = self.fill(np.where(near, values, 0), near)
            self.energy += float(values[:, hidden].var()) * hidden.size
            self.error += float(np.square(restored - values)[:, hidden].mean()) * hidden.size

    @property
    def snr_db(self) -> float | None:
        return round(10 * float(np.log10(self.energy / self.error)), 2) if self.error else None
