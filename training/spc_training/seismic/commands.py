"""`spc seismic`. Restoring needs no torch, so that is imported inside."""

import csv
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spc_hw.arrays import Bits, Doubles
from spc_hw.cli.destinations import check_npz_and_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import Json, Overwrite
from spc_hw.cli.reports import report
from spc_hw.errors import require_extra
from spc_hw.files import check_writable, whole_file
from spc_training.flags import NEEDED
from spc_training.seismic.files import restore_file
from spc_training.seismic.masks import Rules
from spc_training.seismic.restoring import (
    Design,
)
from spc_training.seismic.settings import SHARED, SurveySettings
from spc_training.seismic.shots import read_shots, split_shots
from spc_training.settings import TrainingSettings
from spc_training.unfinished import Resume, checkpoint_of, may_replace, save_result

seismic = typer.Typer(
    help="Choose which receivers a survey deploys, and restore the missing traces.",
    no_args_is_help=True,
)


@seismic.command()
@with_flags(
    without=set(TrainingSettings.model_fields) - {*SHARED, *SurveySettings.model_fields},
)
def design(
    survey: SurveySettings,
    shared: TrainingSettings,
    files: Annotated[list[Path], typer.Argument(help="Whole shot gathers: SEG-Y, .npy or .npz.")],
    validate: Annotated[
        list[Path] | None, typer.Option(help="Shots to hold out. [default: the last sixth]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The design. A .csv and a .png go beside it.")] = Path(
        "survey.npz"
    ),
    resume: Resume = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a receiver mask with its decoder. A stopped run goes on when it is run again."""
    replacing = may_replace(out, overwrite, resume)
    check_npz_and_figure(out, replacing)
    check_writable(out.with_suffix(".csv"), replacing)
    require_extra("train", "Designing", *NEEDED)
    shots = read_shots(files)
    training, validation = split_shots(shots.gathers)
    if validate:
        training, validation = shots.gathers, read_shots(validate).gathers
    Rules.of(survey, training[0].shape[1])

    from spc_hw.figures import save
    from spc_training.seismic.designer import design_survey
    from spc_training.seismic.figure import draw_design

    made = design_survey(
        training,
        validation,
        survey,
        shared,
        name=files[0].name,
        checkpoint=checkpoint_of(out),
        overwrite=overwrite and not resume,
    )
    out = save_result(made, out, replacing)
    table, figure = out.with_suffix(".csv"), out.with_suffix(".png")
    _write_receivers(Design(made).mask, shots.coordinates, table)
    save(draw_design(Design(made), validation[-1]), figure)
    written = {"design": str(out), "receivers": str(table), "picture": str(figure)}
    report({**written, "kept": int(made.patterns.sum()), **made.meta.scores}, as_json)


@seismic.command()
def restore(
    file: Annotated[Path, typer.Argument(help="SEG-Y or .npy, with blank or absent traces.")],
    out: Annotated[Path, typer.Option(help="A file of the same kind.")],
    design: Annotated[Path, typer.Option(help="A file from spc seismic design.")] = Path(
        "survey.npz"
    ),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fill in the missing traces. Recorded traces and all headers are copied as they are."""
    report({"out": str(out), **restore_file(file, design, out, overwrite=overwrite)}, as_json)


def _write_receivers(mask: Bits, coordinates: Doubles | None, path: Path) -> None:
    """The receivers to deploy, counted from 1."""
    with whole_file(path) as partial, partial.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["receiver", *([] if coordinates is None else "xy")])
        for place in np.flatnonzero(mask):
            table.writerow([place + 1, *([] if coordinates is None else coordinates[place])])
