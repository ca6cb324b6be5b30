"""The flags that say how another rig's file is laid out, and `spc doctor` for such a file."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from spc_hw.cli.destinations import check_figure
from spc_hw.cli.flags import parse_size
from spc_hw.cli.reports import report
from spc_hw.foreign.layout import Layout

_MOST_SHOWN = 12


def _flag(text: str) -> Any:
    return typer.Option(help=f"For other rigs' files: {text}")


Select = Annotated[list[str] | None, _flag("a column or array of readings. May repeat.")]
Index = Annotated[str | None, _flag("the column that numbers shuffled rows.")]
Trigger = Annotated[str | None, _flag("a waveform's trigger channel.")]
Arranged = Annotated[str | None, _flag("signed, pairs, split or single.")]
FramesIn = Annotated[str | None, _flag("rows or columns.")]
Frames = Annotated[int | None, _flag("take only so many.")]
Decimal = Annotated[str | None, _flag("point or comma.")]
Size = Annotated[str | None, _flag("a pattern's N or WxH.")]
Count = Annotated[int | None, _flag("how many of the patterns were shown, if not all.")]
Order = Annotated[str | None, _flag("pixels go by row, or by column.")]
PatternsIn = Annotated[str | None, _flag("the matrix's rows or columns.")]


def given_layout(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are about the layout, and were given."""
    return {k: v for k, v in flags.items() if k in Layout.model_fields and v is not None}


def parse_layout(given: Mapping[str, Any]) -> Layout:
    size = given.get("size")
    return Layout.checked(**{**given, "size": size and (parse_size(size) or size)})


def show_trials(
    file: Path, patterns: str, given: Mapping[str, Any], out: Path, overwrite: bool, as_json: bool
) -> None:
    check_figure(out, overwrite)

    from spc_hw.figures import save
    from spc_hw.figures.trials import draw_trials
    from spc_hw.foreign.trials import try_layouts

    trials = try_layouts(file, patterns, parse_layout(given))[:_MOST_SHOWN]
    captions = [" ".join(trial.flags).replace(" --", "\n--") for trial in trials]
    save(draw_trials([trial.picture for trial in trials], captions), out)
    kept = [
        word
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
        if (flag := f"--{name.replace('_', '-')}") not in trials[0].flags
        for word in (flag, str(value))
    ]
    lines = [
        shlex.join(["spc", "decode", str(file), *trial.flags, *kept, "--out", "picture.png"])
        for trial in trials
    ]
    report({"picture": str(out), "likeliest_first": dict(enumerate(lines, start=1))}, as_json)
