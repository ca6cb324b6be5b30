"""The figure of `spc compare`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spc_hw.arrays import Array
from spc_hw.comparing import OWN, Point
from spc_hw.figures import draw_rows

_STYLES = ("o-", "s--", "^:", "D-.", "v-", "P--", "X:")


def draw_comparison(points: Sequence[Point], scene: Array, title: str) -> Figure:
    """PSNR and SSIM against count, and one scene from each curve at about the same count."""
    curves: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        curves.setdefault((point.patterns, point.decoder), []).append(point)
    sets, decoders = (list(dict.fromkeys(names)) for names in zip(*curves, strict=True))
    figure = Figure(figsize=(13, 7.2), layout="constrained")
    parts = figure.add_gridspec(2, height_ratios=(2.6, 1))
    above = figure.add_subfigure(parts[0])
    for axis, score, label in zip(
        above.subplots(1, 2), ("psnr_db", "ssim"), ("PSNR, dB", "SSIM"), strict=True
    ):
        for (name, decoder), curve in curves.items():
            axis.plot(
                [point.count for point in curve],
                [getattr(point, score) for point in curve],
                _STYLES[decoders.index(decoder) % len(_STYLES)],
                color=f"C{sets.index(name)}",
                label=f"{Path(name).name}, {decoder}",
            )
        axis.set(xscale="log", xlabel="Patterns", ylabel=label)
        ticks = [n * 10**power for power in range(7) for n in (1, 2, 5)]
        limits = axis.get_xlim()
        axis.set_xticks(ticks, list(map(str, ticks)))
        axis.set_xlim(limits)
        axis.minorticks_off()
        axis.grid(alpha=0.3)
    for text in axis.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    usual = np.median(
        [point.count for point in points if point.decoder == OWN] or [p.count for p in points]
    )
    shown = [min(curve, key=lambda point: abs(point.count - usual)) for curve in curves.values()]
    captions = [f"{Path(p.patterns).name:.20}\n{p.decoder}, {p.count}" for p in shown]
    row = np.array([scene, *(point.example for point in shown)])
    draw_rows(figure.add_subfigure(parts[1]), {"": row}, ["Scene", *captions])
    figure.suptitle(title, parse_math=False)
    return figure
