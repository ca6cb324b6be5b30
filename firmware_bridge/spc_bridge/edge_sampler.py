"""For emulators of converters that a trigger starts: the signal at times after each edge."""

import numpy as np

from spc_hw.acquisition.edges import EdgeFinder
from spc_hw.arrays import Array, Doubles
from spc_hw.devices import Samples

RATE_HZ = 500_000
"""How finely such an emulator samples the bench."""


class EdgeSampler:
    def __init__(self, rising: bool) -> None:
        self._finder = EdgeFinder(2.0, rising)  # a logic input
        self._signal_v: Array = np.empty(0, np.float32)
        self.end = 0
        """The number of the next sample."""

    def feed(self, samples: Samples, keep: int = 0) -> Doubles:
        """The new edges. `at` can then reach these samples, and `keep` earlier ones."""
        self._signal_v = np.append(
            self._signal_v[max(len(self._signal_v) - keep, 0) :], samples.signal_v
        )
        self.end = samples.first + len(samples.signal_v)
        return self._finder.find(samples)

    def at(self, moments: Array) -> Array:
        """The signal at sample numbers, or at the nearest sample that is held."""
        places = np.ceil(moments).astype(np.intp) - self.end + len(self._signal_v)
        return self._signal_v.take(places, mode="clip")
