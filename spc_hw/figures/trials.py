"""The figure of `spc doctor` for a file of readings."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from spc_hw.arrays import Array


def draw_trials(pictures: Sequence[Array], captions: Sequence[str]) -> Figure:
    """Numbered pictures on their own scales, six to a row."""
    rows = -(-len(pictures) // 6)
    figure = Figure(figsize=(14, 3.3 * rows), layout="constrained")
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True), start=1):
        axis = figure.add_subplot(rows, 6, number, xticks=[], yticks=[], title=str(number))
        darkest, brightest = np.quantile(picture, [0.005, 0.995])
        axis.imshow(picture, cmap="gray", vmin=darkest, vmax=brightest, interpolation="nearest")
        axis.set_xlabel(caption, parse_math=False, fontsize="small")
    return figure
