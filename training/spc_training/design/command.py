"""`spc design`. `spc --help` loads this file, so torch is imported inside."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.destinations import check_npz_and_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import DataDir, Json, Overwrite, PatternsOut
from spc_hw.cli.reports import report
from spc_hw.data import load_dataset
from spc_hw.errors import SpcError, require_extra
from spc_hw.operators.blocks import whole_blocks
from spc_hw.patterns import load_patterns
from spc_training.design.settings import DesignSettings
from spc_training.flags import CROP, NEEDED


@with_flags()
def design(
    settings: DesignSettings,
    kind: Annotated[
        str, typer.Argument(help="mmse, coherence, random, or a file with one block's patterns.")
    ],
    data: Annotated[str, typer.Option(help="A picture folder, a stack, or natural.")],
    out: PatternsOut = Path("designed.npz"),
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Design block patterns as Shah et al. do, with a Gaussian mixture's estimator."""
    figure = check_npz_and_figure(out, overwrite)
    require_extra("train", "Designing", *NEEDED)

    from spc_hw.figures import save
    from spc_hw.figures.evaluation import draw_validation
    from spc_training.design import designer

    given = None
    if kind.lower() not in designer.KINDS:
        if not Path(kind).is_file():
            raise SpcError(f"{kind} is neither a file nor one of {', '.join(designer.KINDS)}.")
        opened = load_patterns(kind)
        given = (opened.block or opened).patterns
        if given.shape[1] != given.shape[2]:
            raise SpcError(f"The blocks in {kind} must be square.")
        sizes = {"block": given.shape[1], "count": len(given)}
        settings = DesignSettings.checked(**settings.model_dump() | sizes)
    shape = whole_blocks(CROP, (settings.block, settings.block))
    scenes = -(-settings.blocks * settings.block**2 // (shape[0] * shape[1]))
    dataset = load_dataset(
        data, shape, crops=True, most=scenes, data_dir=data_dir, seed=settings.seed
    )
    mixture = designer.mixture_of(dataset, settings)
    if given is None:
        made = designer.design(kind.lower(), dataset, settings, mixture)
    else:
        made = designer.with_estimator(given, dataset, settings, mixture)
    made.save(out, overwrite=overwrite)
    save(draw_validation(made, dataset, settings.noise), figure)
    report({"patterns": str(out), "picture": str(figure), **made.meta.scores}, as_json)
