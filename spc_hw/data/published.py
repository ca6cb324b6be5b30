"""Fashion-MNIST and MNIST: finding, fetching and checking their IDX files."""

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spc_hw.arrays import Array
from spc_hw.data.arrays import read_idx
from spc_hw.data.stacks import Split, Stack
from spc_hw.data.storage import cache_folder
from spc_hw.errors import SpcError
from spc_hw.files import whole_file
from spc_hw.progress import console

SYSTEM_FOLDER = Path("/usr/share/datasets")
"""Where Debian's dataset-fashion-mnist package puts its files."""
_LARGEST_BYTES = 16 + 60_000 * 28**2


@dataclass(frozen=True)
class PublishedSet:
    """The checksums are those of the unpacked files, because mirrors and Debian pack them anew."""

    name: str
    url: str
    class_names: list[str]
    sha256: dict[str, str]

    def read(self, split: Split, labelled: bool, folder: Path | None = None) -> Stack:
        """One split, from `folder` if given, else the cache, Debian or the web."""
        prefix = "train" if split == "train" else "t10k"
        pictures = self._array(f"{prefix}-images-idx3-ubyte", folder)[..., None]
        if not labelled:
            return Stack(self.name, pictures)
        labels = self._array(f"{prefix}-labels-idx1-ubyte", folder)
        return Stack(self.name, pictures, np.array(self.class_names)[labels], self.class_names)

    def _array(self, stem: str, folder: Path | None) -> Array:
        cache = cache_folder() / self.name
        places = [folder, folder / self.name] if folder else [cache, SYSTEM_FOLDER / self.name]
        names = [f"{stem}.gz", stem, stem.replace("-idx", ".idx")]
        found = [place / name for place in places for name in names if (place / name).is_file()]
        if found:
            content = self._unpack(found[0], stem, str(found[0]))
        elif folder:
            raise SpcError(f"{folder} has no {stem}.gz, which {self.name} needs.")
        else:
            content = self._download(cache / f"{stem}.gz", stem)
        return read_idx(io.BytesIO(content))

    def _unpack(self, path: Path, stem: str, origin: str) -> bytes:
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                content = file.read(_LARGEST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise SpcError(f"{origin} is damaged ({error}). Fetch it again.") from error
        if hashlib.sha256(content).hexdigest() != self.sha256[stem.partition("-idx")[0]]:
            raise SpcError(
                f"{origin} does not have the checksum of {self.name}. "
                "It is damaged or belongs to another data set."
            )
        return content

    def _download(self, path: Path, stem: str) -> bytes:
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
            return self._unpack(partial, stem, url)


PUBLISHED = {
    "fashion-mnist": PublishedSet(
        "fashion-mnist",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        [
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ],
        {
            "train-images": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "train-labels": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "t10k-images": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "t10k-labels": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        },
    ),
    "mnist": PublishedSet(
        "mnist",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        list("0123456789"),
        {
            "train-images": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "train-labels": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "t10k-images": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "t10k-labels": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        },
    ),
}
