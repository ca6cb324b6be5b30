"""Pictures of how well a pattern set does. They need matplotlib."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure, SubFigure

from spc_hw.arrays import Array
from spc_hw.comparing import OWN, Point
from spc_hw.data import Dataset
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.files import whole_file
from spc_hw.patterns import PatternSet
from spc_hw.scoring import Evaluation, decode_scenes, evaluate, probabilities, psnr_db

COLUMNS = 10
_STYLES = ("o-", "s--", "^:", "D-.", "v-", "P--", "X:")
_MOST_NAMED_CLASSES = 30


def save(figure: Figure, path: Path) -> None:
    with whole_file(path) as partial:
        figure.savefig(partial, dpi=100)


def draw_evaluation(
    decoder: Decoder, scenes: Array, evaluation: Evaluation, noise: float, source: str
) -> Figure:
    """The first patterns, some scenes with their results, and a classifier's confusion matrix."""
    patterns, names = decoder.patterns, decoder.class_names
    some = scenes[:: max(len(scenes) // COLUMNS, 1)][:COLUMNS]
    ((results, _),) = decode_scenes(decoder, patterns, some, noise)
    unit = patterns.block or patterns.operator
    first = unit.rows(np.arange(min(COLUMNS, unit.count))).astype(np.float32)
    rows = {"Patterns": (first - first.min()) / (np.ptp(first) or 1), "Scenes": some}
    captions = describe_results(decoder, results, some)
    if names is None or evaluation.confusion is None:
        figure = Figure(figsize=(13, 4.7), layout="constrained")
        draw_rows(figure, rows | {"Decoded": results}, captions)
    else:
        figure = Figure(figsize=(13, 10.5), layout="constrained")
        parts = figure.add_gridspec(2, height_ratios=(1, 2.2))
        above, below = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
        draw_rows(above, rows, captions)
        _draw_confusion(below, evaluation.confusion, names)
    scores = ", ".join(f"{name} {score:g}" for name, score in evaluation.scores.items())
    size = f"{unit.shape[1]}×{unit.shape[0]}" + " for each block" * bool(patterns.block)
    figure.suptitle(f"{unit.count} patterns of {size} on {source}: {scores}", parse_math=False)
    return figure


def draw_validation(patterns: PatternSet, dataset: Dataset, noise: float) -> Figure:
    """`draw_evaluation` for a set that has just been made from `dataset`."""
    decoder = load_decoder(patterns)
    result = Evaluation({n.removeprefix("validation_"): v for n, v in patterns.meta.scores.items()})
    if decoder.class_names:  # for the confusion matrix
        result = evaluate(decoder, dataset.validation, dataset.validation_labels, noise)
    source = f"held-out scenes from {dataset.name}"
    return draw_evaluation(decoder, dataset.validation, result, noise, source)


def describe_results(decoder: Decoder, results: Array, scenes: Array) -> list[str]:
    """Each picture's PSNR, or each class with its confidence."""
    if (names := decoder.class_names) is None:
        return [f"{score:.1f} dB" for score in psnr_db(results, scenes)]
    return [f"{names[row.argmax()]:.12} {row.max():.0%}" for row in probabilities(results)]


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


def _draw_confusion(figure: SubFigure, confusion: Array, names: Sequence[str]) -> None:
    shares = confusion / confusion.sum(1, keepdims=True).clip(1)
    axis = figure.subplots(subplot_kw={"xlabel": "Decoded as", "ylabel": "True class"})
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) > _MOST_NAMED_CLASSES:
        return
    short = [f"{name:.24}" for name in names]
    axis.set_xticks(range(len(names)), short, rotation=40, ha="right", parse_math=False)
    axis.set_yticks(range(len(names)), short, parse_math=False)
    for row, column in np.argwhere(confusion):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axis.text(column, row, confusion[row, column], ha="center", va="center", color=colour)
