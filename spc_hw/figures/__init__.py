"""What all figures share. They need matplotlib."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure, SubFigure

from spc_hw.arrays import Array
from spc_hw.files import whole_file

COLUMNS = 10


def save(figure: Figure, path: Path) -> None:
    with whole_file(path) as partial:
        figure.savefig(partial, dpi=100)


def draw_rows(figure: Figure | SubFigure, rows: dict[str, Array], captions: Sequence[str]) -> None:
    """Named rows of pictures in [0, 1], with `captions` under the last."""
    grid = figure.subplots(
        len(rows), COLUMNS, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    for (name, images), axes in zip(rows.items(), grid, strict=True):
        axes[0].set_ylabel(name)
        for axis, image in zip(axes, images, strict=False):
            axis.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        for axis in axes[len(images) :]:
            axis.set_visible(False)
    for axis, caption in zip(grid[-1], captions, strict=False):
        axis.set_xlabel(caption, parse_math=False)
