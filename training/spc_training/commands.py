"""`spc train`, `sweep` and `quantise`. They import torch only when they run."""

import os
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.calibration import load_calibration
from spc_hw.cli.destinations import check_npz, check_npz_and_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import (
    CalibrationFile,
    DataDir,
    Json,
    Overwrite,
    PatternFile,
    PatternsOut,
    TestData,
    parse_numbers,
)
from spc_hw.cli.reports import report
from spc_hw.data import load_test_scenes
from spc_hw.errors import require_extra
from spc_hw.patterns import load_patterns
from spc_training.flags import NEEDED, DataFlags
from spc_training.settings import TrainingSettings
from spc_training.unfinished import Resume, checkpoint_of, may_replace, save_result


@with_flags()
def train(
    data: DataFlags,
    settings: TrainingSettings,
    patterns: Annotated[
        str | None, typer.Option(help="Keep this file's patterns, and learn only a decoder.")
    ] = None,
    calibration: CalibrationFile = None,
    out: PatternsOut = Path("learned.npz"),
    resume: Resume = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn patterns with their decoder. A run that was stopped goes on when it is run again."""
    fixed = load_patterns(patterns) if patterns else None
    rig = load_calibration(calibration) if calibration else None
    data.shape(settings, fixed)
    checkpoint = checkpoint_of(out)
    leading = not int(os.environ.get("RANK", 0))
    if leading:
        replacing = may_replace(out, overwrite, resume)
        check_npz_and_figure(out, replacing)
    require_extra("train", "Training", *NEEDED)
    dataset = data.load(settings, fixed)

    from spc_hw.figures import save
    from spc_hw.figures.evaluation import draw_validation
    from spc_training.finishing import finish
    from spc_training.trainer import fit

    afresh = overwrite and not resume
    trainer = fit(
        dataset, settings, patterns=fixed, calibration=rig, checkpoint=checkpoint, overwrite=afresh
    )
    if not leading:
        return
    learned = finish(trainer)
    out = save_result(learned, out, replacing)
    figure = out.with_suffix(".png")
    save(draw_validation(learned, dataset, trainer.recipe.settings.noise), figure)
    report({"patterns": str(out), "picture": str(figure), **learned.meta.scores}, as_json)


@with_flags(without=("prior", "prior_mean", "prior_spread"))
def sweep(
    data: DataFlags,
    settings: TrainingSettings,
    priors: Annotated[str, typer.Option(help="Besides no prior.")] = "gaussian,laplacian",
    means: Annotated[str, typer.Option(help="In units of √pixels.")] = "-2,-1,0,1,2",
    spreads: Annotated[str, typer.Option(help="σ or b, likewise.")] = "0.1,0.575,1.05,1.525,2",
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Seeds for each point.")] = 1,
    out: Annotated[Path, typer.Option(help="A folder for the table and the maps.")] = Path("sweep"),
    as_json: Json = False,
) -> None:
    """Train over a grid of priors and draw heat maps. The budget is that of each run."""
    data.shape(settings)
    axes = parse_numbers(means, "--means"), parse_numbers(spreads, "--spreads")
    require_extra("train", "Training", *NEEDED)

    from spc_training.sweep import Grid, run_sweep

    grid = Grid([kind.strip().lower() for kind in priors.split(",")], *axes, repeats)
    report(run_sweep(data.load(settings), settings, grid, out), as_json)


def quantise(
    patterns: PatternFile,
    data: TestData,
    out: PatternsOut,
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a decoder's matrices int8, if that is faster here and costs under 0.1 dB."""
    check_npz(out, overwrite)
    require_extra("train", "Quantising", "onnx")

    from spc_training import quantising

    original = load_patterns(patterns)
    made = quantising.quantise(original, load_test_scenes(data, original.shape, data_dir=data_dir))
    made.save(out, overwrite=overwrite)
    report({"patterns": str(out), **made.meta.scores}, as_json)
