"""Finding trigger edges in a sampled line."""

import numpy as np

from spc_hw.arrays import Array, Doubles
from spc_hw.devices import Samples


class EdgeFinder:
    """A Schmitt trigger. It switches at `threshold_v` upwards, and at half of that downwards."""

    def __init__(self, threshold_v: float, rising: bool) -> None:
        self._threshold_v, self._rising = threshold_v, rising
        self._armed = False

    def find(self, samples: Samples) -> Doubles:
        """The edges in the next run of samples, as sample numbers."""
        high, low = samples.trigger_v > self._threshold_v, samples.trigger_v < self._threshold_v / 2
        active, idle = (high, low) if self._rising else (low, high)
        pulses, rests = _beginnings(active), _beginnings(idle)
        # A pulse counts only if the line has rested since the one before.
        rests_before = np.searchsorted(rests, pulses)
        counted = np.diff(rests_before, prepend=-1 if self._armed else 0) > 0
        if pulses.size:
            self._armed = bool(rests_before[-1] < rests.size)
        elif rests.size:
            self._armed = True
        # The true edge lies somewhere between the last idle sample and the first active one.
        edges: Doubles = pulses[counted] + (samples.first - 0.5)
        return edges


def _beginnings(flags: Array) -> Array:
    """Where each stretch of True begins."""
    begins = flags.copy()
    begins[1:] &= ~flags[:-1]
    return np.flatnonzero(begins)
