"""`spc evaluate`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spc_hw import scoring
from spc_hw.cli.destinations import check_figure
from spc_hw.cli.flags import (
    DataDir,
    Json,
    Labels,
    Method,
    Noise,
    Overwrite,
    PatternFile,
    Provider,
    TestData,
    Threads,
)
from spc_hw.cli.reports import report
from spc_hw.data import load_test_set, load_whole_pictures
from spc_hw.decoding import load_decoder
from spc_hw.patterns import load_patterns
from spc_hw.resizing import centre_part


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
    decoder: Method = None,
    decoder_noise: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The noise that such a decoder allows for. [default: that above]"
        ),
    ] = None,
    provider: Provider = "cpu",
    threads: Threads = None,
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
    if decoder_noise is None:
        grey = float(np.abs(chosen.measure(np.full(chosen.shape, 0.5))).mean()) / chosen.white
        decoder_noise = math.hypot(noise, relative_noise * grey) or None
    decode = load_decoder(chosen, decoder, noise=decoder_noise, threads=threads, provider=provider)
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
    facts: dict[str, object] = {"scenes": len(scenes), "noise": noise, **result.scores}
    if names is not None and result.confusion is not None:
        facts["confusion"] = dict(zip(names, result.confusion.tolist(), strict=True))
    if out:
        from spc_hw.figures import save
        from spc_hw.figures.evaluation import draw_evaluation

        save(draw_evaluation(decode, scenes, result, noise, Path(data).name), out)
        facts["picture"] = str(out)
    report(facts, as_json)
