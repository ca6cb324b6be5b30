"""`spc train`, `sweep` and `quantise`. They import torch only when they run."""

import os
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.calibration import load_calibration
from spc_hw.cli.destinations import check_npz, check_npz_and_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import CalibrationFile, DataDir, Json, Overwrite, parse_numbers
from spc_hw.cli.reports import report
from spc_hw.data import load_test_scenes
from spc_hw.errors import SpcError, require_extra
from spc_hw.patterns import load_patterns
from spc_training.flags import NEEDED, DataFlags
from spc_training.settings import TrainingSettings
from spc_training.unfinished import is_unfinished, settle


@with_flags(DataFlags, TrainingSettings)
def train(
    data: DataFlags,
    settings: TrainingSettings,
    patterns: Annotated[
        str | None, typer.Option(help="Keep this file's patterns, and learn only a decoder.")
    ] = None,
    calibration: CalibrationFile = None,
    out: Annotated[Path, typer.Option(help="The pattern file to write.")] = Path("learned.npz"),
    resume: Annotated[
        bool, typer.Option("--resume", help="Refuse to start afresh if there is no checkpoint.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn patterns with their decoder. A run that was stopped goes on when it is run again."""
    fixed = load_patterns(patterns) if patterns else None
    rig = load_calibration(calibration) if calibration else None
    data.shape(settings, fixed)
    checkpoint = out.with_suffix(".checkpoint")
    leading = not int(os.environ.get("RANK", 0))
    if leading:
        if resume and not checkpoint.exists():
            raise SpcError(f"There is no {checkpoint} to resume from.")
        replacing = overwrite or is_unfinished(out, checkpoint)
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
    # The name was free at the start. Should it be taken now, the training must not be lost.
    while out.exists() and not replacing:
        out = out.with_stem(f"{out.stem}-new")
    learned.save(out, overwrite=replacing)
    settle(learned, checkpoint)
    figure = out.with_suffix(".png")
    save(draw_validation(learned, dataset, trainer.recipe.settings.noise), figure)
    report({"patterns": str(out), "picture": str(figure), **learned.meta.scores}, as_json)


@with_flags(DataFlags, TrainingSettings, without=("prior", "prior_mean", "prior_spread"))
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
    patterns: Annotated[str, typer.Argument(help="A pattern file, or a shipped set's name.")],
    data: Annotated[str, typer.Option(help="Scenes to check it on, as for spc evaluate.")],
    out: Annotated[Path, typer.Option(help="The pattern file to write.")],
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
