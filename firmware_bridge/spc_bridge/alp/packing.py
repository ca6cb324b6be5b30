"""Masks in the layouts that the ALP library takes."""

import numpy as np

from spc_hw.arrays import Array, Bits

ONE_BYTE_EACH, PACKED = 0, 2
_PACKED_ROWS = {1024: (0, 128), 1400: (1, 176), 1920: (0, 256)}
"""By width: the bytes that are ignored at the start of a packed row, and its whole length."""


def data_format(width: int) -> int:
    """Packed bits, where the length of a row is known. Other DMDs get a byte for each mirror."""
    return PACKED if width in _PACKED_ROWS else ONE_BYTE_EACH


def pack(plane: Bits) -> Array:
    """One mask as C-ordered uint8. ALP4lib passes raw memory on, and checks neither."""
    width = plane.shape[1]
    if width not in _PACKED_ROWS:
        return np.ascontiguousarray(plane * np.uint8(255))  # only the top bit counts
    ignored, length = _PACKED_ROWS[width]
    rows = np.zeros((len(plane), length), np.uint8)
    rows[:, ignored : ignored + width // 8] = np.packbits(plane, axis=1)
    return rows
