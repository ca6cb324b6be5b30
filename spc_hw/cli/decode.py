"""`spc decode`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli import layouts
from spc_hw.cli.flags import OUT_HELP, CalibrationFile, DecoderNoise, Json, Method, Overwrite
from spc_hw.cli.reports import report_frames
from spc_hw.errors import SpcError
from spc_hw.frames import Status
from spc_hw.progress import console
from spc_hw.recording import Recording, is_recording
from spc_hw.replay import decode_recording

_FOREIGN = (".npy", ".npz", ".mat", ".tdms", ".csv", ".tsv", ".txt", ".lvm", ".dat")


def decode(
    file: Annotated[Path, typer.Argument(help="A recording, or another rig's readings.")],
    out: Annotated[Path, typer.Option(help=OUT_HELP)],
    patterns: Annotated[
        str | None,
        typer.Option(
            help="The readings' patterns. For a recording, the same with another decoder."
        ),
    ] = None,
    decoder: Method = None,
    decoder_noise: DecoderNoise = None,
    calibration: CalibrationFile = None,
    max_error: Annotated[
        float | None,
        typer.Option(min=1e-6, help="Accept frames with an estimated error up to this."),
    ] = None,
    select: layouts.Select = None,
    index: layouts.Index = None,
    trigger: layouts.Trigger = None,
    layout: layouts.Arranged = None,
    frames_in: layouts.FramesIn = None,
    frames: layouts.Frames = None,
    decimal: layouts.Decimal = None,
    size: layouts.Size = None,
    count: layouts.Count = None,
    order: layouts.Order = None,
    patterns_in: layouts.PatternsIn = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Decode a recording, or readings in a .npy, .npz, .mat, .tdms or text file."""
    given = layouts.given_layout(locals())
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
                method=decoder,
                noise=decoder_noise,
                calibration=calibration,
                max_error=max_error,
                overwrite=overwrite,
            )
            if opened.outcome == "cut short":
                console.print("The run has no ending on file: it was cut short, or is still going.")
    else:
        if calibration or max_error:
            raise SpcError("--calibration and --max-error are for recordings.")
        from spc_hw.foreign.decoding import decode_readings

        results = decode_readings(
            file,
            patterns,
            layouts.parse_layout(given),
            method=decoder,
            noise=decoder_noise,
            out=out,
            overwrite=overwrite,
        )
        counts = Counter({Status.GOOD: len(results)})
    report_frames(counts, as_json)
