"""Sensors of 8 to 14 bits save 16-bit files, which on their full range would be nearly black."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.pictures import is_16_bit, read_picture
from spc_hw.progress import console

_FULL = 2**16 - 1
_DEPTHS = (8, 10, 12, 14)


def stack_gain(stack: Array, name: str) -> float:
    """The factor that brings the pictures of a stack from their type's range to their sensor's."""
    sixteen = (stack.dtype.kind, stack.dtype.itemsize) == ("u", 2)
    return _gain((picture.max() for picture in stack), name) if sixteen else 1


def files_gain(pages: Iterable[tuple[Path, int]], name: str) -> float:
    """Likewise for picture files, each with a page number. Unreadable ones do not count."""

    def peak(path: Path, page: int) -> int:
        with suppress(SpcError):
            return round(read_picture(path, page).max() * _FULL) if is_16_bit(path) else _FULL
        return 0

    return _gain((peak(*place) for place in pages), name)


def _gain(peaks: Iterable[int], name: str) -> float:
    """One bright picture settles it, so only a dim set is read to its end."""
    highest = 0
    for peak in peaks:
        if (highest := max(highest, peak)) >= 2 ** _DEPTHS[-1]:
            return 1
    if not highest:
        return 1
    bits = next(bits for bits in _DEPTHS if highest < 2**bits)
    console.print(f"{name} holds {bits}-bit values, so {2**bits - 1} is taken as white.")
    return _FULL / ((1 << bits) - 1)
