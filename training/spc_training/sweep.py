"""Training over a grid of priors, to see what the prior buys."""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spc_hw.data import Dataset
from spc_hw.errors import SpcError
from spc_hw.figures import save
from spc_hw.files import PathLike, whole_file
from spc_hw.progress import console
from spc_training.settings import TrainingSettings
from spc_training.trainer import describe_run, fit
from spc_training.validation import validate

Point = tuple[str, float, float]
"""A prior with its mean and spread."""
_NO_PRIOR: Point = ("none", 0.0, 1.0)
_VARIED = ("prior", "prior_mean", "prior_spread", "seed")
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Grid:
    priors: Sequence[str]
    means: Sequence[float]
    spreads: Sequence[float]
    repeats: int = 1

    def runs(self, settings: TrainingSettings) -> list[TrainingSettings]:
        """For each seed from that of `settings`: no prior, and then every point."""
        if len(self.priors) * len(self.means) * len(self.spreads) * self.repeats > MOST_RUNS:
            raise SpcError(f"A sweep may have {MOST_RUNS} runs at most.")
        if not set(self.priors) <= {"gaussian", "laplacian"}:
            raise SpcError("--priors takes gaussian and laplacian. No prior is always tried too.")
        points = [_NO_PRIOR, *product(self.priors, self.means, self.spreads)]
        seeds = range(settings.seed, settings.seed + self.repeats)
        changes = (dict(zip(_VARIED, (*p, s), strict=True)) for s, p in product(seeds, points))
        return [TrainingSettings.checked(**settings.model_dump() | change) for change in changes]


def run_sweep(
    dataset: Dataset, settings: TrainingSettings, grid: Grid, folder: PathLike
) -> dict[str, Any]:
    """Make the runs that `folder` lacks, write its table and maps, and sum up the scores."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise SpcError("A sweep runs in one process. Start it without torchrun.")
    runs, folder = grid.runs(settings), Path(folder)
    folder.mkdir(exist_ok=True)
    common = {k: v for k, v in describe_run(dataset, settings).items() if k not in _VARIED}
    known = _known_scores(folder, common)
    for number, run in enumerate(runs, start=1):
        if (name := _name(run)) in known:
            continue
        checkpoint = folder / f"{name}.checkpoint"
        trainer = fit(dataset, run, checkpoint=checkpoint, title=f"Run {number} of {len(runs)}")
        if not trainer.finished:
            raise SpcError("The sweep was stopped. To go on, run the same command again.")
        score = validate(trainer.recipe)
        console.print(f"{number} of {len(runs)}: {name}: {score}")
        known[name] = score.value
        with whole_file(folder / "sweep.json") as partial:
            partial.write_text(json.dumps({"run": common, "scores": known}, indent=1), "utf-8")
        checkpoint.unlink()

    measure = "accuracy" if settings.task == "classify" else "psnr_db"
    scores: dict[Point, list[float]] = defaultdict(list)
    with whole_file(folder / "sweep.csv") as partial, partial.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow([*_VARIED, f"validation_{measure}"])
        for run in runs:
            point = (run.prior, run.prior_mean, run.prior_spread)
            scores[point].append(known[_name(run)])
            table.writerow([*point, run.seed, f"{scores[point][-1]:.4f}"])
    save(_draw(grid, scores, measure), folder / "sweep.png")
    best = {
        kind: max((p for p in scores if p[0] == kind), key=lambda p: fmean(scores[p]))
        for kind in ("none", *grid.priors)
    }
    summary = {kind: _summarise(point, scores[point], measure) for kind, point in best.items()}
    return {"table": str(folder / "sweep.csv"), "picture": str(folder / "sweep.png"), **summary}


def _name(run: TrainingSettings) -> str:
    return f"{run.prior}_mean{run.prior_mean:g}_spread{run.prior_spread:g}_seed{run.seed}"


def _known_scores(folder: Path, common: dict[str, Any]) -> dict[str, float]:
    path = folder / "sweep.json"
    if not path.exists():
        if any((folder / name).exists() for name in ("sweep.csv", "sweep.png")):
            raise SpcError(f"{folder} has a sweep's results but no sweep.json. Use another --out.")
        return {}
    try:
        saved = json.loads(path.read_bytes())
        run, scores = dict(saved["run"]), dict(saved["scores"])
    except (ValueError, KeyError, TypeError) as error:
        raise SpcError(f"{path} is damaged ({error}). Use another --out.") from error
    if was := [f"{name} = {run.get(name)}" for name in common if run.get(name) != common[name]]:
        raise SpcError(f"{folder} holds a sweep with {', '.join(was)}. Use another --out.")
    return scores


def _summarise(point: Point, scores: list[float], measure: str) -> dict[str, float]:
    where = {} if point == _NO_PRIOR else {"best_mean": point[1], "best_spread": point[2]}
    scatter = {"seeds_deviation": round(stdev(scores), 4)} if len(scores) > 1 else {}
    return {**where, f"validation_{measure}": round(fmean(scores), 4), **scatter}


def _draw(grid: Grid, scores: dict[Point, list[float]], measure: str) -> Figure:
    """One map for each prior, red where it does worse than none and blue where it does better."""
    factor, unit = (100, "%") if measure == "accuracy" else (1, " dB")
    averages = {point: factor * fmean(values) for point, values in scores.items()}
    plain = averages[_NO_PRIOR]
    reach = max(0.2, *(abs(average - plain) for average in averages.values()))
    figure = Figure(figsize=(5.2 * len(grid.priors) + 1, 4.8), layout="constrained")
    figure.suptitle(f"Validation scores. With no prior: {plain:.2f}{unit}")
    (axes,) = figure.subplots(1, len(grid.priors), squeeze=False)
    for kind, axis in zip(grid.priors, axes, strict=True):
        values = np.array([[averages[kind, m, s] for m in grid.means] for s in grid.spreads])
        image = axis.imshow(values, "RdBu", vmin=plain - reach, vmax=plain + reach, origin="lower")
        axis.set(title=kind.capitalize(), xlabel="Prior mean", ylabel="Prior spread", aspect="auto")
        axis.set_xticks(range(len(grid.means)), [f"{mean:g}" for mean in grid.means])
        axis.set_yticks(range(len(grid.spreads)), [f"{spread:g}" for spread in grid.spreads])
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(value - plain) > 0.6 * reach else "black"
            axis.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
    figure.colorbar(image, ax=axes, label=unit.strip())
    return figure
