"""Fashion-MNIST and MNIST: finding, fetching and checking their IDX files."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from platformdirs import user_cache_path

from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.files import whole_file
from spc_hw.progress import console

SYSTEM_FOLDER = Path("/usr/share/datasets")
"""Where Debian's dataset-fashion-mnist package puts its files."""
_HEADER_BYTES = 16
_SIDE = 28
_LARGEST_BYTES = _HEADER_BYTES + 60_000 * _SIDE**2

Split = Literal["train", "t10k"]


@dataclass(frozen=True)
class IdxSet:
    """A published set of 28×28 pictures.

    The checksums are those of the unpacked files, because mirrors and Debian pack them anew.
    """

    name: str
    url: str
    sha256: dict[Split, str]

    def pictures(self, split: Split, folder: Path | None = None) -> Array:
        """uint8 (count, 28, 28), from `folder` if given, else the cache, Debian or the web."""
        stem = f"{split}-images-idx3-ubyte"
        cache = Path(os.environ.get("SPC_CACHE") or user_cache_path("spc-hw")) / self.name
        places = [folder, folder / self.name] if folder else [cache, SYSTEM_FOLDER / self.name]
        names = [f"{stem}.gz", stem, stem.replace("-idx", ".idx")]
        found = [place / name for place in places for name in names if (place / name).is_file()]
        if found:
            content = self._unpack(found[0], split, str(found[0]))
        elif folder:
            raise SpcError(f"{folder} has no {stem}.gz, which {self.name} needs.")
        else:
            content = self._download(cache / f"{stem}.gz", split)
        return np.frombuffer(content, np.uint8, offset=_HEADER_BYTES).reshape(-1, _SIDE, _SIDE)

    def _unpack(self, path: Path, split: Split, origin: str) -> bytes:
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                content = file.read(_LARGEST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise SpcError(f"{origin} is damaged ({error}). Fetch it again.") from error
        if hashlib.sha256(content).hexdigest() != self.sha256[split]:
            raise SpcError(
                f"{origin} does not have the checksum of {self.name}. "
                "It is damaged or belongs to another data set."
            )
        return content

    def _download(self, path: Path, split: Split) -> bytes:
        from http.client import HTTPException
        from urllib.request import urlopen

        url = self.url + path.name
        console.print(f"Downloading {url}")
        try:
            with urlopen(url, timeout=30) as response:
                packed = response.read(_LARGEST_BYTES)
        except (OSError, HTTPException) as error:
            raise SpcError(
                f"Cannot download {url} ({error}). Fetch {self.name} some other way and name "
                "its folder with --data-dir."
            ) from error
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as partial:
            partial.write_bytes(packed)
            return self._unpack(partial, split, url)


IDX_SETS = {
    "fashion-mnist": IdxSet(
        "fashion-mnist",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "t10k": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        },
    ),
    "mnist": IdxSet(
        "mnist",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "t10k": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        },
    ),
}
