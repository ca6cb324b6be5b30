"""A sampled photodiode and trigger line, as one reading for each mask."""

import numpy as np

from spc_hw.acquisition.edges import EdgeFinder
from spc_hw.arrays import Array, Doubles
from spc_hw.devices import Samples
from spc_hw.errors import SpcError

_WINDOW = (0.3, 0.95)
"""The part of each mask's period that is averaged."""


def average_masks(signal: Array, trigger: Array, count: int) -> Doubles:
    """Triggers must be even, but for pauses after a multiple of `count` patterns."""
    line = (trigger - trigger.min()) / max(float(trigger.max()) - float(trigger.min()), 1e-30)
    # A line that is mostly high, with short dips, is inverted. An idle sample leads each.
    line = np.append(0, 1 - line if line.mean() > 0.75 else line)
    edges = EdgeFinder(0.6, rising=True).find(Samples(-1, line, line))
    if len(edges) < 2:
        raise SpcError("The --trigger channel has no pulses.")
    gaps = np.diff(edges)
    period = float(np.median(gaps))
    for mask in np.flatnonzero(np.abs(gaps - period) > 0.1 * period + 1) + 1:
        if gaps[mask - 1] < period or (mask % count and mask % (count + 1)):
            raise SpcError(
                f"A trigger is lost or extra after mask {mask}, at sample {edges[mask - 1]:.0f}."
            )
    first, last = (np.ceil(edges + share * period).astype(int) for share in _WINDOW)
    if period < 4:
        raise SpcError(f"There are only {period:g} samples to a mask, and at least 4 are needed.")
    whole = last <= len(signal)
    sums = np.append(0, np.cumsum(signal, dtype=np.float64))
    return np.asarray((sums[last[whole]] - sums[first[whole]]) / (last - first)[whole])
