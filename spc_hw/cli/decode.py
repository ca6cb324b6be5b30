"""`spc decode`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.common import OUT_HELP, CalibrationFile, Json, Overwrite, report_frames
from spc_hw.progress import console
from spc_hw.recording import Recording
from spc_hw.replay import decode_recording


def decode(
    recording: Annotated[Path, typer.Argument(help="A file from spc-run --record.")],
    out: Annotated[Path, typer.Option(help=OUT_HELP)],
    patterns: Annotated[
        str | None, typer.Option(help="A file with the same patterns and another decoder.")
    ] = None,
    calibration: CalibrationFile = None,
    max_error: Annotated[
        float | None,
        typer.Option(min=1e-6, help="Accept frames with an estimated error up to this."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Decode a recording."""
    with Recording(recording) as opened:
        counts = decode_recording(
            opened,
            out,
            patterns=patterns,
            calibration=calibration,
            max_error=max_error,
            overwrite=overwrite,
        )
        if opened.outcome == "cut short":
            console.print("The run has no ending on file: it was cut short, or is still going.")
    report_frames(counts, as_json)
