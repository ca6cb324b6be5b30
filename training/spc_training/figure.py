"""The picture that shows what a training run has learned."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spc_hw.arrays import Floats
from spc_hw.decoding import load_decoder
from spc_hw.files import whole_file
from spc_hw.patterns import PatternSet
from spc_hw.scoring import psnr_db

_COLUMNS = 10


def save_figure(patterns: PatternSet, scenes: Floats, path: Path) -> None:
    """Draw the first patterns, and some of `scenes` above their reconstructions."""
    scenes = scenes[:: max(len(scenes) // _COLUMNS, 1)][:_COLUMNS]
    pictures = load_decoder(patterns)(patterns.measure(scenes))
    rows = {
        "Patterns": np.maximum(patterns.patterns[:_COLUMNS], 0),
        "Scenes": scenes,
        "Decoded": pictures,
    }
    figure = Figure(figsize=(13, 4.7), layout="constrained")
    figure.suptitle(
        f"{patterns.count} patterns of {patterns.shape[1]}×{patterns.shape[0]} on held-out "
        f"scenes from {patterns.meta.data}",
        parse_math=False,
    )
    grid = figure.subplots(len(rows), _COLUMNS, subplot_kw={"xticks": [], "yticks": []})
    for (name, images), axes in zip(rows.items(), grid, strict=True):
        axes[0].set_ylabel(name)
        for axis, image in zip(axes, images, strict=False):
            axis.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        for axis in axes[len(images) :]:
            axis.set_visible(False)
    for axis, score in zip(grid[-1], psnr_db(pictures, scenes), strict=False):
        axis.set_xlabel(f"{score:.1f} dB")
    with whole_file(path) as partial:
        figure.savefig(partial, dpi=100)
