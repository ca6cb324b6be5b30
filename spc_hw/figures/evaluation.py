"""How well one pattern set does."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure, SubFigure

from spc_hw.arrays import Array
from spc_hw.data import Dataset
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.figures import COLUMNS, draw_rows
from spc_hw.metrics import probabilities, psnr_db
from spc_hw.patterns import PatternSet
from spc_hw.scoring import Evaluation, decode_scenes, evaluate

_MOST_NAMED_CLASSES = 30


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
