"""`spc doctor` for another rig's file."""

import shlex
from pathlib import Path

from spc_hw.cli.destinations import check_figure
from spc_hw.cli.reports import report
from spc_hw.foreign.layout import Layout

_MOST_SHOWN = 12


def show_trials(
    file: Path, patterns: str, layout: Layout, out: Path, overwrite: bool, as_json: bool
) -> None:
    check_figure(out, overwrite)

    from spc_hw.figures import save
    from spc_hw.figures.trials import draw_trials
    from spc_hw.foreign.trials import try_layouts

    trials = try_layouts(file, patterns, layout)[:_MOST_SHOWN]
    captions = [" ".join(trial.flags).replace(" --", "\n--") for trial in trials]
    save(draw_trials([trial.picture for trial in trials], captions), out)
    kept = [
        word
        for flag, values in layout.flags().items()
        if flag not in trials[0].flags
        for value in values
        for word in (flag, value)
    ]
    lines = [
        shlex.join(["spc", "decode", str(file), *trial.flags, *kept, "--out", "picture.png"])
        for trial in trials
    ]
    report({"picture": str(out), "likeliest_first": dict(enumerate(lines, start=1))}, as_json)
