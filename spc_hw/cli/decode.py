"""`spc decode`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.decoders import DecoderFlags
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import OUT_HELP, CalibrationFile, Json, MaxError, Overwrite
from spc_hw.cli.reports import report_frames
from spc_hw.errors import SpcError
from spc_hw.foreign.layout import Layout
from spc_hw.frames import Status
from spc_hw.progress import console
from spc_hw.recording import Recording, is_recording
from spc_hw.replay import decode_recording

_FOREIGN = (".npy", ".npz", ".mat", ".tdms", ".csv", ".tsv", ".txt", ".lvm", ".dat")


@with_flags()
def decode(
    file: Annotated[Path, typer.Argument(help="A recording, or another rig's readings.")],
    out: Annotated[Path, typer.Option(help=OUT_HELP)],
    patterns: Annotated[
        str | None,
        typer.Option(
            help="The readings' patterns. For a recording, the same with another decoder."
        ),
    ] = None,
    *,
    decoder: DecoderFlags,
    calibration: CalibrationFile = None,
    max_error: MaxError = None,
    layout: Layout,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Decode a recording, or readings in a .npy, .npz, .mat, .tdms or text file."""
    if patterns is None or is_recording(file):
        if file.suffix.lower() in _FOREIGN and not is_recording(file):
            raise SpcError(f"{file} is not a recording. For other rigs' readings, give --patterns.")
        if flags := layout.flags():
            raise SpcError(f"{next(iter(flags))} is not for recordings.")
        with Recording(file) as opened:
            counts = decode_recording(
                opened,
                out,
                patterns=patterns,
                load=decoder.load,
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
            layout,
            load=decoder.load,
            out=out,
            overwrite=overwrite,
        )
        counts = Counter({Status.GOOD: len(results)})
    report_frames(counts, as_json)
