"""`spc patterns`."""

from typing import Annotated

import typer

from spc_hw.classical import make_patterns
from spc_hw.cli.destinations import check_npz
from spc_hw.cli.flags import DataDir, Json, Overwrite, PatternsOut
from spc_hw.cli.reports import report
from spc_hw.settings import required_size


def patterns(
    family: Annotated[str, typer.Argument(help="hadamard, fourier, random or raster.")],
    out: PatternsOut,
    size: Annotated[str, typer.Option(help="N, or WxH, up to 512.")] = "64",
    count: Annotated[
        int | None, typer.Option(help="Take the first so many. [default: all]")
    ] = None,
    order: Annotated[
        str | None,
        typer.Option(
            help="Hadamard: zig-zag (the default), cake-cutting, sequency, natural or variance. "
            "Fourier: circular or variance."
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Fourier's phase steps: 3, or 4.")] = None,
    data: Annotated[str | None, typer.Option(help="Scenes for --order variance.")] = None,
    data_dir: DataDir = None,
    seed: Annotated[int, typer.Option(min=0, help="For random patterns.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a standard set of patterns."""
    from spc_hw.data import load_dataset

    check_npz(out, overwrite)
    shape = required_size(size)
    scenes = load_dataset(data, shape, most=5000, data_dir=data_dir).training if data else None
    made = make_patterns(family, shape, count, order=order, steps=steps, scenes=scenes, seed=seed)
    made.save(out, overwrite=overwrite)
    report({"patterns": str(out), "count": made.count, **(made.meta.design or {})}, as_json)
