"""Pictures as the camera sees them: grey, in [0, 1], on the patterns' grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from spc_hw.arrays import Array, Doubles, Floats, Shape
from spc_hw.errors import SpcError

PICTURE_ENDINGS = frozenset(
    {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)


def find_pictures(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures under `folder` and its other files, with 2.png before 10.png.

    Hidden files and folders, such as the `._name.jpg` that macOS leaves, are in neither list.
    """
    from natsort import natsorted, ns

    files = natsorted(
        (
            path
            for path in folder.rglob("*")
            if path.is_file()
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        ),
        alg=ns.PATH | ns.IGNORECASE,
    )
    pictures = [path for path in files if path.suffix.lower() in PICTURE_ENDINGS]
    if not pictures:
        raise SpcError(f"{folder} holds no pictures ({', '.join(sorted(PICTURE_ENDINGS))}).")
    return pictures, [path for path in files if path.suffix.lower() not in PICTURE_ENDINGS]


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except SpcError:
        raise
    except Exception as error:  # Pillow's plugins raise all kinds on a damaged file
        raise SpcError(f"Cannot read the picture {path}: {error}") from error


def count_pages(path: Path) -> int:
    """How many pictures one file holds: more than one for TIFF stacks and animations."""
    with _opened(path) as image:
        # A phone's JPEG may carry a preview or a depth map as further pages.
        return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def read_picture(path: Path, page: int = 0) -> Floats:
    """One picture, upright and grey, with its type's full range mapped to [0, 1]."""
    from PIL import ImageOps

    with _opened(path) as stored:
        stored.seek(page)
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):
            return to_unit_range(np.asarray(image) / 65535, str(path))
        if image.mode == "F":
            return to_unit_range(np.asarray(image), str(path))
        if image.has_transparency_data:
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return to_unit_range(np.asarray(image.convert("L")), str(path))


def to_unit_range(values: Array, name: str) -> Floats:
    """Scale 8-bit and 16-bit values to [0, 1], and refuse any others that lie outside it."""
    if values.dtype.kind == "u" and values.dtype.itemsize <= 2:
        return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32)
    if values.dtype.kind not in "biuf":
        raise SpcError(f"{name} holds {values.dtype} values, not brightnesses.")
    low, high = float(values.min()), float(values.max())
    if not (low >= -1e-3 and high <= 1 + 1e-3):
        raise SpcError(
            f"{name} has values from {low:g} to {high:g}. "
            "Scale them to [0, 1], or save them as uint8 or uint16."
        )
    return values.astype(np.float32).clip(0, 1)


def to_bytes(picture: Array) -> Array:
    """Map [0, 1] to 8-bit grey."""
    return np.asarray(np.rint(picture.clip(0, 1) * 255), np.uint8)


def overlaps(edges: Doubles, other_edges: Doubles) -> Doubles:
    """The length shared by each interval between `edges` and each between `other_edges`."""
    low = np.maximum(edges[:-1, None], other_edges[None, :-1])
    high = np.minimum(edges[1:, None], other_edges[None, 1:])
    return np.asarray(np.maximum(high - low, 0))


@lru_cache(maxsize=256)
def resampler(old: int, new: int) -> Floats:
    """A (new, old) matrix: area averaging to shrink, bilinear interpolation to enlarge."""
    if new <= old:
        weights = overlaps(np.linspace(0, old, new + 1), np.arange(old + 1.0)) * new / old
    else:
        centres = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(old)), 0)
    return weights.astype(np.float32)


def resize(pictures: Array, shape: Shape) -> Floats:
    """Stretch the last two axes to `shape`."""
    down, across = map(resampler, pictures.shape[-2:], shape)
    return down @ pictures.astype(np.float32, copy=False) @ across.T


def centre_shape(picture: Shape, shape: Shape) -> Shape:
    """The size of the largest part of a picture that has the proportions of `shape`."""
    zoom = min(picture[0] / shape[0], picture[1] / shape[1])
    return max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)


def fit(pictures: Array, shape: Shape) -> Floats:
    """Cut the largest centred part with the proportions of `shape`, and resize it to `shape`.

    Works on the last two axes, so `pictures` may be one picture or a stack.
    """
    rows, columns = pictures.shape[-2:]
    if (rows, columns) == shape:
        return pictures.astype(np.float32, copy=False)
    height, width = centre_shape((rows, columns), shape)
    top, left = (rows - height) // 2, (columns - width) // 2
    return resize(pictures[..., top : top + height, left : left + width], shape)


def centre_part(picture: Array, shape: Shape) -> Floats:
    """The middle of a picture at its own resolution, or enlarged if it is smaller than `shape`."""
    top, left = (max(have - want, 0) // 2 for have, want in zip(picture.shape, shape, strict=True))
    return fit(picture[top : top + shape[0], left : left + shape[1]], shape)
