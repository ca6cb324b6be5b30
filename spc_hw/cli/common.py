"""Flags and reports that several commands share."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.arrays import Shape
from spc_hw.errors import SpcError, require_extra
from spc_hw.files import check_writable
from spc_hw.frames import ADVICE, Status
from spc_hw.progress import console

OUT_HELP = "Write the results: .npy, .png, .tif, .h5, .csv, .mp4, .mkv, .mov or .avi."
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
DataDir = Annotated[Path | None, typer.Option(help="The folder that holds a named set's files.")]
Labels = Annotated[Path | None, typer.Option(help="A stack's classes: a .npy, .npz or IDX file.")]
_FIGURE_ENDINGS = (".png", ".pdf", ".svg")


def check_figure(path: Path, overwrite: bool) -> None:
    """Refuse a figure that could not be drawn, before the work that it is to show."""
    if path.suffix.lower() not in _FIGURE_ENDINGS:
        raise SpcError(f"Cannot draw {path}: it must end in {', '.join(_FIGURE_ENDINGS)}.")
    check_writable(path, overwrite)
    require_extra("view", "Drawing a figure", "matplotlib")


def parse_size(text: str) -> Shape | None:
    """Rows and columns from `WxH`, or from the side of a square."""
    size = re.fullmatch(r"\s*(\d{1,4})\s*(?:[xX×]\s*(\d{1,4})\s*)?", text)
    return (int(size[2] or size[1]), int(size[1])) if size else None


def parse_numbers(text: str, flag: str) -> list[float]:
    """A list such as `1,2.5`, in order and with no repeats."""
    try:
        return sorted({float(part.replace("−", "-")) for part in text.split(",")})
    except ValueError as error:
        raise SpcError(f"{flag} takes numbers with commas between them, not {text!r}.") from error


def report(facts: Mapping[str, object], as_json: bool) -> None:
    """Print facts on standard output."""
    print(json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts, "")))


def _lines(facts: Mapping[str, object], indent: str) -> list[str]:
    lines = []
    for name, value in facts.items():
        if isinstance(value, Mapping):
            lines += [f"{indent}{name}:", *_lines(value, indent + "  ")] if value else []
        elif value is not None:
            lines.append(f"{indent}{name}: {f'{value:.6g}' if isinstance(value, float) else value}")
    return lines


def report_frames(counts: Counter[Status], as_json: bool) -> None:
    """Say how a run or a replay went, and fail if it gave no picture at all."""
    bad = {status: count for status, count in counts.items() if status is not Status.GOOD}
    if as_json:
        report({"frames": counts.total(), "good": counts[Status.GOOD], "bad": bad}, as_json)
    else:
        print(f"{counts.total()} frames: {counts[Status.GOOD]} good, {sum(bad.values())} bad")
    for status, count in bad.items():
        console.print(f"{count} {status}: {ADVICE[status]}")
    if not counts[Status.GOOD]:
        raise SpcError("No frame was good.")
