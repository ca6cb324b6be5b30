"""`spc evaluate`."""

from typing import Annotated

import typer

from spc_hw.cli.common import DataDir, Json, report
from spc_hw.data import load_test_scenes
from spc_hw.decoding import load_decoder
from spc_hw.scoring import mean_psnr_db


def evaluate(
    patterns: Annotated[str, typer.Argument(help="A pattern file, or a shipped set's name.")],
    data: Annotated[str, typer.Option(help="fashion-mnist, mnist or a folder of pictures.")],
    data_dir: DataDir = None,
    noise: Annotated[
        float, typer.Option(min=0, help="Noise on each measurement, as a share of all white.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Score patterns and their decoder on a test split or a folder of pictures."""
    decoder = load_decoder(patterns)
    scenes = load_test_scenes(data, decoder.patterns.shape, data_dir=data_dir)
    score = mean_psnr_db(decoder, scenes, noise)
    report({"scenes": len(scenes), "noise": noise, "psnr_db": round(score, 2)}, as_json)
