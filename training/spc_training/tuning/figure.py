"""The picture of what fine-tuning has changed."""

from matplotlib.figure import Figure

from spc_hw.decoding import load_decoder
from spc_hw.figures import COLUMNS, draw_rows
from spc_hw.figures.evaluation import describe_results
from spc_hw.linear import quick_estimate
from spc_hw.patterns import PatternSet
from spc_training.tuning.examples import Examples
from spc_training.tuning.tuner import Tuned


def draw_tuning(original: PatternSet, tuned: Tuned, examples: Examples) -> Figure:
    """Some held-out frames under the old decoder and under the one that is kept."""
    frames = tuned.held_out[:: max(len(tuned.held_out) // COLUMNS, 1)][:COLUMNS]
    measurements = examples.measurements[frames]
    old, new = load_decoder(original), load_decoder(tuned.patterns)
    if examples.scenes is None:
        scenes = quick_estimate(original.operator)(measurements)
        rows = {"Linear estimate": scenes}
    else:
        scenes = examples.scenes[frames]
        rows = {"Scenes": scenes}
    before, after = old(measurements), new(measurements)
    if old.class_names is None:
        rows |= {"Before": before, "After": after}
    notes = zip(
        describe_results(old, before, scenes), describe_results(new, after, scenes), strict=True
    )
    figure = Figure(figsize=(13, 1.3 * len(rows) + 1.4), layout="constrained")
    draw_rows(figure, rows, [f"{first}\n→ {second}" for first, second in notes])
    verdict = "" if tuned.better else ". The old decoder is kept"
    figure.suptitle(f"Held-out {tuned.measure}: {tuned.before:.4g} → {tuned.after:.4g}{verdict}")
    return figure
