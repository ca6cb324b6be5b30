"""A folder of the user's pictures, with a subfolder for each class."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from spc_hw.arrays import Array, Floats, Shape
from spc_hw.data.stacks import Split
from spc_hw.depth import files_gain
from spc_hw.errors import SpcError
from spc_hw.pictures import find_pictures, read_picture
from spc_hw.progress import console, track

_MOST_NAMED = 20
_SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}


class Folder:
    """Files that are left out are named on standard error."""

    class_order = None

    def __init__(self, folder: Path, labelled: bool, for_shape: Shape | None) -> None:
        """`for_shape` is as for `read_picture`."""
        self._for_shape = for_shape
        self.paths, strays = find_pictures(folder)
        _leave_out(strays, folder, "are not pictures")
        self.classes: Array | None = None
        if labelled:
            loose = [path for path in self.paths if path.parent == folder]
            if len(loose) == len(self.paths):
                raise SpcError(f"To classify, {folder} needs a subfolder for each class.")
            _leave_out(loose, folder, "are in no class's subfolder")
            self.paths = [path for path in self.paths if path.parent != folder]
            self.classes = np.array([path.relative_to(folder).parts[0] for path in self.paths])
        self._gain = files_gain(((path, 0) for path in self.paths), str(folder))

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, numbers: Iterable[int]) -> Iterator[tuple[int, Floats]]:
        """Each of these pictures that is readable, with its number."""
        for number in track(list(numbers), "Reading pictures"):
            try:
                yield number, self._gain * read_picture(self.paths[number], 0, self._for_shape)
            except SpcError as error:
                console.print(f"Left out: {error}")


def split_folder(folder: Path, split: Split) -> Path:
    """The subfolder of one split, if the subfolders are named like `train`, `val` and `test`."""
    parts = {path.name.lower(): path for path in folder.glob("[!.]*") if path.is_dir()}
    named = {s: [parts[n] for n in names if n in parts] for s, names in _SPLIT_FOLDERS.items()}
    if not all(named.values()) or sum(map(len, named.values())) < len(parts):
        return folder
    console.print(f"Using the pictures in {named[split][0]}.")
    return named[split][0]


def _leave_out(paths: list[Path], folder: Path, reason: str) -> None:
    if paths:
        names = ", ".join(str(path.relative_to(folder)) for path in paths[:_MOST_NAMED])
        more = " and others" * (len(paths) > _MOST_NAMED)
        console.print(f"Left out {len(paths)} files that {reason}: {names}{more}")
