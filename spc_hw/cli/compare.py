"""`spc compare`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.decoders import METHOD_HELP
from spc_hw.cli.destinations import check_figure
from spc_hw.cli.flags import DataDir, Json, Noise, Overwrite, TestData, parse_numbers
from spc_hw.cli.reports import report
from spc_hw.errors import SpcError
from spc_hw.linear import TYPICAL_NOISE
from spc_hw.settings import required_size

_SHARES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)


def compare(
    sets: Annotated[
        list[str],
        typer.Argument(help="Pattern files, shipped sets, or families such as hadamard:sequency."),
    ],
    data: TestData,
    out: Annotated[Path, typer.Option(help="The figure: .png, .pdf or .svg.")] = Path(
        "compare.png"
    ),
    size: Annotated[
        str | None, typer.Option(help="N, or WxH. [default: that of the files, or 64]")
    ] = None,
    counts: Annotated[
        str | None, typer.Option(help="As in 100,200,400. [default: 1/64 to 1/2 of the pixels]")
    ] = None,
    decoder: Annotated[list[str] | None, typer.Option(help=f"{METHOD_HELP} May repeat.")] = None,
    noise: Noise = TYPICAL_NOISE,
    scenes: Annotated[int, typer.Option(min=1, help="Use at most so many, evenly spread.")] = 100,
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw quality against pattern count, for any sets and decoders, at equal light and noise."""
    check_figure(out, overwrite)

    from spc_hw import comparing
    from spc_hw.classical import is_family, named_patterns
    from spc_hw.data import load_test_scenes
    from spc_hw.figures import save
    from spc_hw.figures.comparison import draw_comparison
    from spc_hw.patterns import load_patterns

    files = {name: load_patterns(name) for name in sets if not is_family(name)}
    sizes = [patterns.shape for patterns in files.values() if not patterns.block]
    shape = required_size(size) if size else next(iter(sizes), (64, 64))
    pixels = shape[0] * shape[1]
    wanted = [max(round(share * pixels), 1) for share in _SHARES]
    if counts:
        wanted = [round(count) for count in parse_numbers(counts, "--counts")]
        if not 1 <= wanted[0] <= wanted[-1] <= pixels:
            raise SpcError(f"--counts must be from 1 to the number of pixels, {pixels}.")
    chosen = {name: files.get(name) or named_patterns(name, shape, wanted[-1]) for name in sets}
    pictures = load_test_scenes(data, shape, data_dir=data_dir)
    pictures = pictures[:: -(-len(pictures) // scenes)]
    points = comparing.compare(chosen, pictures, wanted, decoder or (), noise)
    title = (
        f"{len(pictures)} scenes of {shape[1]}×{shape[0]} from {Path(data).name}, noise {noise:g}"
    )
    save(draw_comparison(points, pictures[0], title), out)

    curves: dict[str, dict[int, object]] = {}
    for point in points:
        scores = {"psnr_db": point.psnr_db, "ssim": point.ssim}
        text = f"{point.psnr_db:.2f} dB, SSIM {point.ssim:.3f}"
        curves.setdefault(f"{point.patterns}, {point.decoder}", {})[point.count] = (
            scores if as_json else text
        )
    report({"picture": str(out), "scenes": len(pictures), "results": curves}, as_json)
