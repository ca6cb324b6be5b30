"""Patterns from a matrix in any file, from a folder of masks, or by a family's name."""

import math
from pathlib import Path

import numpy as np

from spc_hw.archives import holds
from spc_hw.arrays import Array
from spc_hw.classical import is_family, named_patterns
from spc_hw.errors import SpcError
from spc_hw.foreign.files import counts_evenly, find, listed, read_arrays
from spc_hw.foreign.layout import Layout
from spc_hw.mosaic import Mosaic
from spc_hw.operators import Hadamard
from spc_hw.patterns import SHIPPED, PatternSet, load_patterns
from spc_hw.pictures import find_pictures, read_picture
from spc_hw.progress import track


def import_patterns(source: str, layout: Layout) -> PatternSet:
    """`source` may also be a pattern file or a shipped set, and `FILE:NAME` picks one array."""
    patterns = _named(source, layout) if is_family(source) else _stored(source, layout)
    if patterns.block and layout.size:
        patterns = patterns.covering(layout.size)
    if layout.count in (None, patterns.count):
        return patterns
    first = patterns.operator.first(layout.count or 0)
    if first.count != layout.count:
        raise SpcError(
            f"--count {layout.count} does not suit {source}. The nearest is {first.count}."
        )
    return PatternSet(first)


def _named(source: str, layout: Layout) -> PatternSet:
    if not layout.size:
        raise SpcError(f"--patterns {source} needs a --size.")
    if source.lower().startswith("random"):
        raise SpcError("Random patterns are known only from their file. Pass that as --patterns.")
    name = "hadamard:natural" if source.lower() == "hadamard" else source
    if layout.order is None and layout.size[0] != layout.size[1]:
        raise SpcError(f"Say how {source} lists the pixels: --order row, or column as MATLAB does.")
    if layout.order != "column":
        return named_patterns(name, layout.size)
    turned = named_patterns(name, layout.size[::-1]).operator
    if not isinstance(turned, Hadamard):
        raise SpcError("Of the families, --order column is only for hadamard.")
    columns, rows = np.divmod(turned.indices, layout.size[0])
    return PatternSet(Hadamard(layout.size, rows * layout.size[1] + columns))


def _stored(source: str, layout: Layout) -> PatternSet:
    if Path(source).is_dir():
        return _from_masks(Path(source))
    if holds(Path(source), "meta") or (SHIPPED / f"{Path(source).name}.npz").is_file():
        return load_patterns(source)
    file, _, name = (source, "", "") if Path(source).exists() else source.rpartition(":")
    path = Path(file or source)
    arrays = read_arrays(path, layout.decimal)
    if name:
        return _from_matrix(arrays[find(arrays, name, path)], layout, source)
    matrices = [key for key, array in arrays.items() if array.ndim > 1]
    if len(matrices) > 1:
        raise SpcError(f"{path} holds {listed(matrices)}. Name one, as in {path}:{matrices[0]}")
    columns = [array for array in arrays.values() if not counts_evenly(array)]
    if not matrices and (len(columns) < 2 or len({len(column) for column in columns}) > 1):
        raise SpcError(f"{path} holds no matrix of patterns.")
    return _from_matrix(
        arrays[matrices[0]] if matrices else np.column_stack(columns), layout, source
    )


def _from_matrix(matrix: Array, layout: Layout, name: str) -> PatternSet:
    if matrix.ndim == 3:  # MATLAB users stack pictures along the last axis
        last = matrix.shape[0] == matrix.shape[1] != matrix.shape[2]
        if layout.size:
            last = layout.size == matrix.shape[:2] != matrix.shape[1:]
        last = layout.patterns_in == "columns" if layout.patterns_in else last
        return PatternSet(np.moveaxis(matrix, 2, 0) if last else matrix)
    if matrix.ndim != 2:
        raise SpcError(f"{name} has the shape {matrix.shape}, which is no matrix of patterns.")

    rows, columns = matrix.shape
    pixels = math.prod(layout.size) if layout.size else max(rows, columns)
    if layout.patterns_in is None and rows == columns and (matrix != matrix.T).any():
        raise SpcError(f"{name} is square. Pass --patterns-in rows or --patterns-in columns.")
    in_rows = layout.patterns_in == "rows" if layout.patterns_in else columns == pixels
    flat = matrix if in_rows else matrix.T
    shape = layout.size or (math.isqrt(flat.shape[1]),) * 2
    if math.prod(shape) != flat.shape[1]:
        raise SpcError(f"Each pattern in {name} has {flat.shape[1]} pixels. Give their --size WxH.")
    if layout.order is None and shape[0] != shape[1]:
        raise SpcError(f"Say how {name} lists the pixels: --order row, or column as MATLAB does.")
    if layout.order == "column":
        return PatternSet(flat.reshape(-1, shape[1], shape[0]).transpose(0, 2, 1))
    return PatternSet(flat.reshape(-1, *shape))


def _from_masks(folder: Path) -> PatternSet:
    """Masks at any resolution, with any dark border. Each with its opposite gives ±1 patterns."""
    paths = find_pictures(folder)[0]
    mosaics = [Mosaic.of(read_picture(path)) for path in track(paths, "Reading masks")]
    if len({mosaic.mirrors for mosaic in mosaics}) > 1:
        raise SpcError(f"The masks in {folder} are not all of one size.")
    rows = _cell_centres(
        [m.row_edges for m in mosaics], [m.tiles.max(1) > 0 for m in mosaics], folder
    )
    columns = _cell_centres(
        [m.column_edges for m in mosaics], [m.tiles.max(0) > 0 for m in mosaics], folder
    )
    masks = np.array(
        [
            mosaic.tiles[np.searchsorted(mosaic.row_edges, rows, "right") - 1][
                :, np.searchsorted(mosaic.column_edges, columns, "right") - 1
            ]
            for mosaic in mosaics
        ]
    )
    masks /= masks.max()
    if len(masks) % 2 == 0:
        for first, second in ((masks[::2], masks[1::2]), np.split(masks, 2)):
            if np.allclose(first + second, 1, atol=0.005):
                return PatternSet(first - second)
    return PatternSet(masks)


def _cell_centres(edges: list[Array], lit: list[Array], folder: Path) -> Array:
    """Along one axis: the coarsest even grid, over all that is ever on, that has every edge."""
    used = np.unique(
        np.concatenate([[e[:-1][on], e[1:][on]] for e, on in zip(edges, lit, strict=True)], 1)
    )
    if not used.size:
        raise SpcError(f"The masks in {folder} are all black.")
    step = int(np.gcd.reduce(np.diff(used)))
    return np.arange(used[0], used[-1], step) + step // 2
