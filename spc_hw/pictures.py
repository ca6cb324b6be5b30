"""Picture files as the camera sees them: grey, and in [0, 1]."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError

SPARE_DETAIL = 4
"""No view of a picture needs more than so many times the resolution of the scene."""
_LEAST_DRAFT = 256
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


def is_16_bit(path: Path) -> bool:
    with _opened(path) as image:
        return image.mode.startswith("I")


def read_picture(path: Path, page: int = 0, for_shape: Shape | None = None) -> Floats:
    """One picture, upright and grey, with its type's full range mapped to [0, 1].

    A JPEG that is far larger than the scenes that it is `for_shape` is unpacked at a lower
    resolution, which is many times faster.
    """
    from PIL import ImageOps

    with _opened(path) as stored:
        stored.seek(page)
        if for_shape:
            stored.draft(None, (max(SPARE_DETAIL * max(for_shape), _LEAST_DRAFT),) * 2)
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


def to_eight_bit(picture: Array) -> Array:
    """Map [0, 1] to 8-bit grey."""
    return np.asarray(np.rint(picture.clip(0, 1) * 255), np.uint8)
