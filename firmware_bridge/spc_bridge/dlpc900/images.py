"""Masks as DLPC900 images: 24 to an image, in enhanced RLE, byte for byte as TI's encoder has it.

TI's rule looks at one mirror at a time, but it can only change its mind at the edge of a tile.
Working tile by tile therefore gives the same bytes from a fraction of the work.
"""

import struct

import numpy as np

from spc_bridge.dlpc900.commands import PLANES
from spc_hw.arrays import Array
from spc_hw.mosaic import Mosaic

_LITERAL, _COPY, _END = b"\0", b"\0\1", b"\0\1\0"
_ENHANCED_RLE = 2


def encode_images(masks: Mosaic, controllers: int) -> list[list[bytes]]:
    """For each 24 masks, one image for each controller's share of the columns."""
    width = masks.mirrors[1] // controllers
    images = []
    for start in range(0, len(masks.tiles), PLANES):
        planes = masks.tiles[start : start + PLANES]
        pixels = masks.with_tiles(np.tensordot(1 << np.arange(len(planes)), planes, 1))
        shares = (pixels.columns(n * width, (n + 1) * width) for n in range(controllers))
        images.append([_encode(share) for share in shares])
    return images


def _count(number: int) -> bytes:
    return bytes([number] if number < 128 else [number & 0x7F | 0x80, number >> 7])


def _next_true(flags: Array) -> Array:
    """For each place in each row, the nearest place from there on that is True, or the width."""
    places = np.where(flags, np.arange(flags.shape[1]), flags.shape[1])
    return np.minimum.accumulate(places[:, ::-1], axis=1)[:, ::-1]


def _encode(image: Mosaic) -> bytes:
    tiles, (height, width) = image.tiles, image.mirrors
    last_of_run = np.diff(tiles, axis=1, append=-1) != 0
    repeat_ends = (_next_true(last_of_run) + 1).tolist()
    copy_ends = _next_true(np.diff(tiles, axis=0, prepend=-1) != 0).tolist()
    edges = image.column_edges.tolist()
    whole_row = _COPY + _count(width)

    body = bytearray()
    for row, lines in enumerate(np.diff(image.row_edges).tolist()):
        _encode_row(body, tiles[row].tolist(), edges, repeat_ends[row], copy_ends[row])
        body += whole_row * (lines - 1)
    body += _END
    header = struct.pack(
        "<4sHHI8s4xBBB2xB18x",
        b"Spld",
        width,
        height,
        len(body),
        b"\xff" * 8,
        1,
        _ENHANCED_RLE,
        1,
        1,
    )
    return header + body


def _encode_row(
    body: bytearray,
    pixels: list[int],
    edges: list[int],
    repeat_ends: list[int],
    copy_ends: list[int],
) -> None:
    """Copy from above if that reaches at least as far as repeating; else repeat, or go literal."""
    literal: list[bytes] = []

    def flush() -> None:
        # A literal of one would read as a copy, so a lone pixel is a repeat of one.
        body.extend(_LITERAL * (len(literal) > 1) + _count(len(literal)) + b"".join(literal))
        literal.clear()

    tile = 0
    while tile < len(pixels):
        copy = copy_ends[tile] >= repeat_ends[tile]
        end = copy_ends[tile] if copy else repeat_ends[tile]
        mirrors = edges[end] - edges[tile]
        pixel = pixels[tile].to_bytes(3, "big")
        if mirrors == 1 and not copy:
            literal.append(pixel)
        else:
            if literal:
                flush()
            body += _COPY + _count(mirrors) if copy else _count(mirrors) + pixel
        tile = end
    if literal:
        flush()
