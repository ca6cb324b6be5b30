"""The picture of a receiver design."""

import numpy as np
from matplotlib.figure import Figure

from spc_hw.arrays import Array
from spc_training.seismic.restoring import Design, psnr_db, snr_db


def draw_design(design: Design, gather: Array) -> Figure:
    """A held-out gather in full, as sampled and as restored, and the error on the same scale."""
    mask, full = design.mask, gather - gather.mean(dtype=np.float64)
    restored = design(np.where(mask, full, 0), mask)
    scores = f"SNR {snr_db(restored, full):.1f} dB, PSNR {psnr_db(restored, full):.1f} dB"
    panels = {
        "Full": full,
        f"Sampled: {mask.sum()} of {len(mask)} receivers": np.where(mask, full, np.nan),
        f"Restored: {scores}": restored,
        "Error": restored - full,
    }
    figure, limit = Figure(figsize=(14, 7), layout="constrained"), np.quantile(np.abs(full), 0.99)
    axes = figure.subplots(
        1, 4, sharey=True, subplot_kw={"xlabel": "Receiver", "facecolor": "#f4c9a0"}
    )
    extent = (0.5, len(mask) + 0.5, len(full), 0)
    for axis, (title, values) in zip(axes, panels.items(), strict=True):
        axis.imshow(
            values,
            "gray",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            extent=extent,
            interpolation="nearest",
        )
        axis.set_title(title, fontsize="medium")
    axes[0].set_ylabel("Sample")
    return figure
