"""Patterns and masks as files for other software."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from spc_hw.arrays import Shape
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file
from spc_hw.patterns import PatternSet
from spc_hw.placement import MaskMode, Masks, Placement
from spc_hw.progress import track
from spc_hw.showing import Showing

PictureFormat = Literal["bmp", "png"]


def export_patterns(patterns: PatternSet, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `.npy`, or `.mat` with `patterns` (M, H, W) and `matrix` (M, H × W), row by row."""
    path = Path(path)
    check_writable(path, overwrite)
    with whole_file(path) as partial:
        if path.suffix.lower() == ".npy":
            with partial.open("wb") as file:
                np.save(file, patterns.patterns)
        else:
            from scipy.io import savemat

            # As doubles, because MATLAB's integers saturate and cannot be multiplied as matrices.
            matrix = patterns.matrix.astype(np.float64)
            stack = matrix.reshape(patterns.patterns.shape)
            savemat(
                partial, {"patterns": stack, "matrix": matrix}, appendmat=False, do_compression=True
            )


def export_masks(
    patterns: PatternSet,
    path: PathLike,
    mirrors: Shape,
    *,
    placement: Placement | None = None,
    mode: MaskMode = "pairs",
    picture_format: PictureFormat = "bmp",
    row_bytes: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write the masks at the DMD's resolution, in the order shown, with an index as CSV.

    A `.bin` path gets packed bits in rows of `row_bytes`. Any other is a folder of 1-bit pictures.
    """
    path = Path(path)
    showing = Showing(patterns, mode)
    masks = showing.place(placement or Placement(), mirrors)
    if path.suffix.lower() == ".bin":
        index = path.with_suffix(".csv")
        check_writable(path, overwrite)
        check_writable(index, overwrite)
        _check_row(masks, row_bytes)
        index.unlink(missing_ok=True)  # an export is whole only once it has its index
        places = _write_packed(masks, path, row_bytes)
    else:
        index = path / "index.csv"
        path.mkdir(exist_ok=True)
        old = [file for kind in ("bmp", "png") for file in path.glob(f"mask-[0-9]*.{kind}")]
        for file in (index, *old):
            check_writable(file, overwrite)
        for file in (index, *old):
            file.unlink(missing_ok=True)
        places = _write_pictures(masks, path, picture_format)

    header = ["mask", "pattern", "role", "offset" if index.parent != path else "file", "weight"]
    rows: Iterator[Sequence[object]] = (
        [number, pattern, role, place, weight]
        for number, (pattern, role, weight), place in zip(count(), showing.roles(), places)
    )
    columns = None if showing.in_planes else -1
    with whole_file(index) as partial, partial.open("w", newline="") as table:
        csv.writer(table).writerows(row[:columns] for row in chain([header], rows))


def _check_row(masks: Masks, row_bytes: int | None) -> None:
    if row_bytes is not None and row_bytes < (least := -(-masks.mirrors[1] // 8)):
        raise SpcError(f"A row of {masks.mirrors[1]} mirrors needs --row-bytes {least} or more.")


def _write_packed(masks: Masks, path: Path, row_bytes: int | None) -> list[int] | list[str]:
    least = -(-masks.mirrors[1] // 8)
    offsets = []
    with whole_file(path) as partial, partial.open("wb") as file:
        for number in track(range(len(masks)), "Exporting"):
            offsets.append(file.tell())
            rows = np.packbits(masks.plane(number), axis=1)
            file.write(np.pad(rows, [(0, 0), (0, (row_bytes or least) - least)]).tobytes())
    return offsets


def _write_pictures(masks: Masks, folder: Path, picture_format: PictureFormat) -> list[str]:
    digits = len(str(len(masks) - 1))
    names = [f"mask-{number:0{digits}}.{picture_format}" for number in range(len(masks))]
    for number in track(range(len(masks)), "Exporting"):
        packed = np.packbits(masks.plane(number), axis=1).tobytes()
        Image.frombytes("1", masks.mirrors[::-1], packed).save(folder / names[number])
    return names
