"""`spc evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw import scoring
from spc_hw.cli.common import DataDir, Json, Labels, Overwrite, check_figure, report
from spc_hw.data import load_test_set
from spc_hw.decoding import load_decoder


def evaluate(
    patterns: Annotated[str, typer.Argument(help="A pattern file, or a shipped set's name.")],
    data: Annotated[str, typer.Option(help="fashion-mnist, mnist, a picture folder or a stack.")],
    labels: Labels = None,
    data_dir: DataDir = None,
    noise: Annotated[
        float, typer.Option(min=0, max=1, help="On each measurement, as a share of all white.")
    ] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Draw a picture grid or confusion matrix: .png, .pdf, .svg.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score patterns and their decoder: PSNR and SSIM, or accuracy."""
    if out:
        check_figure(out, overwrite)
    decoder = load_decoder(patterns)
    names = decoder.class_names
    wanted = names is not None and (labels or True)
    test = load_test_set(data, decoder.patterns.shape, labels=wanted, data_dir=data_dir)
    result = scoring.evaluate(decoder, test.scenes, test.classes, noise)
    facts: dict[str, object] = {"scenes": len(test.scenes), "noise": noise, **result.scores}
    if names is not None and result.confusion is not None:
        facts["confusion"] = dict(zip(names, result.confusion.tolist(), strict=True))
    if out:
        from spc_hw.figures import draw_evaluation, save

        save(draw_evaluation(decoder, test.scenes, result, noise, Path(data).name), out)
        facts["picture"] = str(out)
    report(facts, as_json)
