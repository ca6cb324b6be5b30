"""Names for the array types that recur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bits = NDArray[np.bool_]
Shape = tuple[int, int]
"""Rows and columns."""
