"""Unpacking an uploaded image as the controller does, mirror by mirror, for the emulator."""

import struct

import numpy as np

from spc_hw.arrays import Array

_HEADER_BYTES = 48


def decode_image(image: bytes) -> Array:
    """24-bit pixels (rows, columns) from enhanced RLE. Raises `ValueError` for anything amiss."""
    if image[:4] != b"Spld" or len(image) < _HEADER_BYTES or image[25] != 2:
        raise ValueError("not an enhanced RLE image")
    width, height = struct.unpack_from("<HH", image, 4)
    pixels = np.zeros(width * height, np.uint32)
    position, filled = _HEADER_BYTES, 0

    def take(size: int) -> bytes:
        nonlocal position
        position += size
        if position > len(image):
            raise ValueError("the image has no end")
        return image[position - size : position]

    def count() -> int:
        low = take(1)[0]
        return low if low < 128 else low & 0x7F | take(1)[0] << 7

    values: int | list[int] | Array
    while True:
        if run := count():
            values = int.from_bytes(take(3), "big")
        elif (run := count()) > 1:
            values = [int.from_bytes(take(3), "big") for _ in range(run)]
        elif run == 0:  # the end of a row, which is optional after a full one
            filled += -filled % width
            continue
        elif run := count():
            if filled < width:
                raise ValueError("a copy in the first row")
            values = pixels[filled - width : filled - width + run]
        else:
            break
        if filled % width + run > width or filled + run > pixels.size:
            raise ValueError("a run crosses the end of a row")
        pixels[filled : filled + run] = values
        filled += run
    if filled != pixels.size:
        raise ValueError("the image is not whole")
    return pixels.reshape(height, width)
