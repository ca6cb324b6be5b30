"""`spc decode`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from spc_hw.cli.common import OUT_HELP, CalibrationFile, Json, Overwrite, parse_size, report_frames
from spc_hw.errors import SpcError, explain
from spc_hw.foreign.layout import Layout
from spc_hw.frames import Status
from spc_hw.progress import console
from spc_hw.recording import Recording, is_recording
from spc_hw.replay import decode_recording

_FOREIGN = (".npy", ".npz", ".mat", ".tdms", ".csv", ".tsv", ".txt", ".lvm", ".dat")


def _flag(text: str) -> Any:
    return typer.Option(help=f"For other rigs' files: {text}")


def decode(
    file: Annotated[Path, typer.Argument(help="A recording, or another rig's readings.")],
    out: Annotated[Path, typer.Option(help=OUT_HELP)],
    patterns: Annotated[
        str | None,
        typer.Option(
            help="The readings' patterns. For a recording, the same with another decoder."
        ),
    ] = None,
    calibration: CalibrationFile = None,
    max_error: Annotated[
        float | None,
        typer.Option(min=1e-6, help="Accept frames with an estimated error up to this."),
    ] = None,
    select: Annotated[list[str] | None, _flag("a column or array of readings. May repeat.")] = None,
    index: Annotated[str | None, _flag("the column that numbers shuffled rows.")] = None,
    trigger: Annotated[str | None, _flag("a waveform's trigger channel.")] = None,
    layout: Annotated[str | None, _flag("signed, pairs, split or single.")] = None,
    frames_in: Annotated[str | None, _flag("rows or columns.")] = None,
    frames: Annotated[int | None, _flag("take only so many.")] = None,
    decimal: Annotated[str | None, _flag("point or comma.")] = None,
    size: Annotated[str | None, _flag("a pattern's N or WxH.")] = None,
    order: Annotated[str | None, _flag("pixels go by row, or by column.")] = None,
    patterns_in: Annotated[str | None, _flag("the matrix's rows or columns.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Decode a recording, or readings in a .npy, .npz, .mat, .tdms or text file."""
    given = {k: v for k, v in locals().items() if k in Layout.model_fields and v is not None}
    if patterns is None or is_recording(file):
        if file.suffix.lower() in _FOREIGN and not is_recording(file):
            raise SpcError(f"{file} is not a recording. For other rigs' readings, give --patterns.")
        if given:
            raise SpcError(f"--{next(iter(given)).replace('_', '-')} is not for recordings.")
        with Recording(file) as opened:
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
    else:
        if calibration or max_error:
            raise SpcError("--calibration and --max-error are for recordings.")
        try:
            stated = Layout(**given | ({"size": parse_size(size) or size} if size else {}))
        except ValidationError as error:
            raise SpcError(explain(error)) from error
        from spc_hw.foreign.decoding import decode_readings  # spc-run loads this file too

        results = decode_readings(file, patterns, stated, out=out, overwrite=overwrite)
        counts = Counter({Status.GOOD: len(results)})
    report_frames(counts, as_json)
