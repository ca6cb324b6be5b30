"""`spc evaluate`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spc_hw import scoring
from spc_hw.cli.decoders import DecoderFlags
from spc_hw.cli.destinations import check_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import DataDir, Json, Labels, Noise, Overwrite, PatternFile, TestData
from spc_hw.cli.reports import report
from spc_hw.data import NAMES, load_test_set, load_whole_pictures
from spc_hw.patterns import load_patterns
from spc_hw.progress import console
from spc_hw.resizing import centre_part


@with_flags()
def evaluate(
    patterns: PatternFile,
    data: TestData,
    labels: Labels = None,
    data_dir: DataDir = None,
    noise: Noise = 0,
    relative_noise: Annotated[
        float,
        typer.Option(min=0, max=1, help="More, as a share of the scene's mean |measurement|."),
    ] = 0,
    *,
    decoder: DecoderFlags,
    out: Annotated[
        Path | None, typer.Option(help="Draw a picture grid or confusion matrix: .png, .pdf, .svg.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score patterns and their decoder: PSNR and SSIM, or accuracy.

    Block patterns are scored on whole pictures, at their own size.
    """
    if out:
        check_figure(out, overwrite)
    chosen = load_patterns(patterns)
    grey = float(np.abs(chosen.measure(np.full(chosen.shape, 0.5))).mean()) / chosen.white
    if decoder.decoder_noise is None and (spread := math.hypot(noise, relative_noise * grey)):
        decoder = decoder.model_copy(update={"decoder_noise": spread})
    decode = decoder.load(chosen)
    names = decode.class_names
    if chosen.block:
        pictures = load_whole_pictures(data, data_dir=data_dir)
        result = scoring.evaluate_whole(decode, pictures, noise, relative_noise)
        scenes = np.array([centre_part(picture, chosen.shape) for picture in pictures])
    else:
        wanted = names is not None and (labels or True)
        test = load_test_set(data, chosen.shape, labels=wanted, data_dir=data_dir)
        scenes = test.scenes
        result = scoring.evaluate(decode, scenes, test.classes, noise, relative_noise)
    if chosen.meta.data == Path(data).resolve().name and data not in NAMES:
        console.print(f"This set learned from {data}, so only a test split there scores it fairly.")
    facts: dict[str, object] = {"scenes": len(scenes), "noise": noise, **result.scores}
    if names is not None and result.confusion is not None:
        facts["confusion"] = dict(zip(names, result.confusion.tolist(), strict=True))
    if out:
        from spc_hw.figures import save
        from spc_hw.figures.evaluation import draw_evaluation

        save(draw_evaluation(decode, scenes, result, noise, Path(data).name), out)
        facts["picture"] = str(out)
    report(facts, as_json)
