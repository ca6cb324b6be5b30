"""`spc train`. Every `spc` command loads this file, so torch is imported only inside."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from spc_hw.cli.common import DataDir, Json, Overwrite, report
from spc_hw.data import load_dataset
from spc_hw.errors import SpcError, explain, require_extra
from spc_hw.files import check_writable
from spc_hw.linear import TYPICAL_NOISE
from spc_training.settings import DEFAULT_MINUTES, TrainingSettings

_DEFAULTS = {name: field.default for name, field in TrainingSettings.model_fields.items()}


def train(
    data: Annotated[str, typer.Option(help="fashion-mnist, mnist, natural or a picture folder.")],
    out: Annotated[Path, typer.Option(help="The pattern file to write.")] = Path("learned.npz"),
    task: Annotated[str, typer.Option(help="What the decoder does: recover.")] = "recover",
    size: Annotated[int, typer.Option(min=4, max=256, help="Pixels along each side.")] = 32,
    count: Annotated[
        int | None, typer.Option(help="Patterns. [default: a tenth of the pixels, at most 200]")
    ] = None,
    prior: Annotated[str, typer.Option(help="gaussian or none.")] = _DEFAULTS["prior"],
    prior_mean: Annotated[float, typer.Option(help="In units of √pixels.")] = _DEFAULTS[
        "prior_mean"
    ],
    prior_spread: Annotated[
        float, typer.Option(help="A standard deviation, in units of √pixels.")
    ] = _DEFAULTS["prior_spread"],
    prior_weight: Annotated[float, typer.Option(help="Of the KL term in the loss.")] = _DEFAULTS[
        "prior_weight"
    ],
    noise: Annotated[
        float, typer.Option(help="Noise on each measurement, as a share of all white.")
    ] = TYPICAL_NOISE,
    minutes: Annotated[
        float | None, typer.Option(help=f"Time to train for. [default: {DEFAULT_MINUTES:g}]")
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(help="Passes over the data, for a repeatable run.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For the data, the start and the noise.")] = 0,
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn ±1 patterns with their decoder. A picture of the result is saved beside --out."""
    flags = {name: value for name, value in locals().items() if name in _DEFAULTS}
    try:
        settings = TrainingSettings.model_validate(flags)
    except ValidationError as error:
        raise SpcError(explain(error)) from error
    settings.count_for(size * size)
    if out.suffix.lower() != ".npz":
        raise SpcError(f"--out must end in .npz, and {out} does not.")
    figure = out.with_suffix(".png")
    check_writable(out, overwrite)
    check_writable(figure, overwrite)
    require_extra("train", "Training", "torch", "onnx", "onnxscript", "matplotlib")
    dataset = load_dataset(data, (size, size), data_dir=data_dir, seed=seed)

    from spc_training import trainer
    from spc_training.figure import save_figure

    patterns = trainer.train(dataset, settings)
    # The name was free at the start. Should it be taken now, the training must not be lost.
    while out.exists() and not overwrite:
        out = out.with_stem(f"{out.stem}-new")
    patterns.save(out, overwrite=overwrite)
    figure = out.with_suffix(".png")
    save_figure(patterns, dataset.validation, figure)
    report({"patterns": str(out), "picture": str(figure), **patterns.meta.scores}, as_json)
