"""A quick linear look at a frame, by which its exposure and its error are judged."""

import numpy as np

from spc_hw.arrays import Doubles
from spc_hw.linear import gain_of, gram_of, quick_estimate
from spc_hw.operators import Matrix, Operator


class Preview:
    def __init__(self, operator: Operator) -> None:
        self.picture = quick_estimate(operator)
        # With this, the size of a picture follows from its measurements without making it.
        self._gram = gram_of(gain_of(operator)) if isinstance(operator, Matrix) else None

    def squares(self, rows: Doubles) -> Doubles:
        """Σ picture² for each row of measurements."""
        if self._gram is None:
            return np.asarray(np.square(self.picture(rows)).sum((1, 2), dtype=np.float64))
        return np.asarray(((rows @ self._gram) * rows).sum(axis=1).clip(0))
