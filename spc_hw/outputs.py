"""Writing decoded frames as they come. A bad frame keeps its place and never looks like a picture.

Each format is a context manager that yields a function which takes one frame and its result.
"""

import csv
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spc_hw.arrays import Floats
from spc_hw.errors import SpcError
from spc_hw.files import as_cell, check_writable, whole_file
from spc_hw.frames import Frame
from spc_hw.metrics import probabilities
from spc_hw.pictures import to_eight_bit
from spc_hw.video import CODECS, VideoWriter

Write = Callable[[Frame, Floats], None]
"""Takes a frame and its result, which is all NaN if the frame is bad."""
_HEADER_INTERVAL_S = 0.2
_CLASS_ENDINGS = (".npy", ".h5", ".hdf5", ".csv")


@dataclass(frozen=True)
class Output:
    path: Path
    shape: tuple[int, ...]
    frame_s: float
    count: int | None
    """How many frames will come, if that is known."""
    class_names: Sequence[str] | None = None

    @property
    def eight_bit(self) -> bool:
        """Whether the format holds only 256 greys, from 0 to 1."""
        return self.path.suffix.lower() in (".png", *CODECS)

    def check(self, overwrite: bool) -> None:
        """Refuse an unknown ending, or a name that is taken."""
        endings = _CLASS_ENDINGS if self.class_names else _FORMATS
        if self.path.suffix.lower() not in endings:
            what = "classes to " if self.class_names else ""
            raise SpcError(f"Cannot write {what}{self.path}: it must end in {', '.join(endings)}.")
        for path in (self.path, *self.numbered_pictures()[:1]):
            check_writable(path, overwrite)

    def numbered_pictures(self) -> list[Path]:
        """The PNG files that an earlier run to the same name has left."""
        if self.path.suffix.lower() != ".png" or self.count == 1:
            return []
        name = re.compile(rf"{re.escape(self.path.stem)}-\d{{6,}}{self.path.suffix}")
        return sorted(path for path in self.path.parent.glob("*") if name.fullmatch(path.name))

    @contextmanager
    def open(self, salvage: bool = False) -> Iterator[Write]:
        """The file takes its name when the block ends with no error. See `whole_file`."""
        writer = _FORMATS[self.path.suffix.lower()]
        with whole_file(self.path, salvage) as partial, writer(self, partial) as write:
            yield write


@contextmanager
def _npy(output: Output, path: Path) -> Iterator[Write]:
    """The header keeps up with the frames, so that the file opens even after a kill."""
    count, due = 0, 0.0

    def write_header() -> None:
        # NumPy pads the header so that the first axis can grow in place.
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, *output.shape)}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(0, os.SEEK_END)

    def write(_frame: Frame, result: Floats) -> None:
        nonlocal count, due
        file.write(result.astype("<f4").tobytes())
        count += 1
        if time.monotonic() >= due:
            write_header()
            due = time.monotonic() + _HEADER_INTERVAL_S

    with path.open("wb") as file:
        write_header()
        yield write
        write_header()


@contextmanager
def _png(output: Output, path: Path) -> Iterator[Write]:
    from PIL import Image

    stale = output.numbered_pictures()

    def write(frame: Frame, result: Floats) -> None:
        while stale:
            stale.pop().unlink()
        if frame.good:
            numbered = output.path.with_stem(f"{output.path.stem}-{frame.index:06}")
            Image.fromarray(to_eight_bit(result)).save(path if output.count == 1 else numbered)

    yield write


@contextmanager
def _tiff(output: Output, path: Path) -> Iterator[Write]:
    from tifffile import TiffWriter

    fits = output.count is not None and output.count * (4 * np.prod(output.shape) + 512) < 2**31
    with TiffWriter(path, bigtiff=not fits) as file:

        def write(_frame: Frame, result: Floats) -> None:
            file.write(result, contiguous=True, photometric="minisblack")

        yield write


@contextmanager
def _hdf5(output: Output, path: Path) -> Iterator[Write]:
    import h5py

    # With its own file driver or a cache, HDF5 crashes on closing a file when the disk is full.
    with path.open("w+b") as raw, h5py.File(raw, "w", rdcc_nbytes=0) as file:
        if output.class_names:
            file["class_names"] = list(output.class_names)
        results = "logits" if output.class_names else "image"
        layout = {results: (output.shape, "f4"), "time_s": ((), "f8"), "status": ((), "S16")}
        columns = [
            file.create_dataset(
                name, (0, *shape), kind, maxshape=(None, *shape), chunks=(16, *shape)
            )
            for name, (shape, kind) in layout.items()
        ]
        rows: list[tuple[Floats, float, bytes]] = []

        def flush() -> None:
            for column, values in zip(columns, zip(*rows, strict=True), strict=False):
                column.resize(len(column) + len(values), axis=0)
                column[-len(values) :] = np.array(values)
            rows.clear()

        def write(frame: Frame, result: Floats) -> None:
            rows.append((result, frame.time_s, frame.status.encode()))
            if len(rows) == 64:
                flush()

        yield write
        flush()


@contextmanager
def _csv(output: Output, path: Path) -> Iterator[Write]:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        names = [as_cell(name) for name in output.class_names or []]
        pixels = ("r{}c{}".format(*place) for place in np.ndindex(output.shape))
        columns = ["class", "confidence", *names] if names else pixels
        table.writerow(["frame", "time_s", "status", *columns])

        def write(frame: Frame, result: Floats) -> None:
            cells = [frame.index, f"{frame.time_s:.6f}", frame.status]
            if names:
                result = probabilities(result)
                cells += [names[result.argmax()] if frame.good else "", f"{result.max():.6g}"]
            table.writerow([*cells, *map("{:.6g}".format, result.ravel().tolist())])

        yield write


@contextmanager
def _video(output: Output, path: Path) -> Iterator[Write]:
    with closing(VideoWriter(path, (output.shape[0], output.shape[1]), output.frame_s)) as video:

        def write(frame: Frame, result: Floats) -> None:
            if frame.good:
                video.write(result)
            else:
                video.write_notice(f"bad frame: {frame.status}")

        yield write


_FORMATS: dict[str, Callable[[Output, Path], AbstractContextManager[Write]]] = {
    ".npy": _npy,
    ".png": _png,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".csv": _csv,
    **dict.fromkeys(CODECS, _video),
}
