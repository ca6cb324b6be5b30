"""`spc info`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.common import Json, report
from spc_hw.patterns import load_patterns
from spc_hw.recording import Recording, is_recording


def info(
    file: Annotated[str, typer.Argument(help="A pattern file, a shipped set or a recording.")],
    as_json: Json = False,
) -> None:
    """Say what a pattern file or a recording holds."""
    if is_recording(Path(file)):
        with Recording(file) as recording:
            report(recording.describe(), as_json)
    else:
        report(load_patterns(file).describe(), as_json)
