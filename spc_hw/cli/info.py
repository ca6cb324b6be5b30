"""`spc info`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.archives import holds
from spc_hw.calibration import load_calibration
from spc_hw.cli.flags import Json
from spc_hw.cli.reports import report
from spc_hw.patterns import load_patterns
from spc_hw.recording import Recording, is_recording


def info(
    file: Annotated[
        str, typer.Argument(help="A pattern file, shipped set, recording or calibration.")
    ],
    as_json: Json = False,
) -> None:
    """Say what a pattern file, a recording or a calibration holds."""
    if is_recording(Path(file)):
        with Recording(file) as recording:
            report(recording.describe(), as_json)
    elif holds(Path(file), "calibration"):
        calibration = load_calibration(file)
        report({"identity": calibration.identity, **calibration.measured.model_dump()}, as_json)
    else:
        report(load_patterns(file).describe(), as_json)
