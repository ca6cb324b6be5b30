"""`spc calibrate` and `spc doctor`. `spc --help` loads this file, so it imports little."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spc_hw.arrays import Shape
from spc_hw.cli.destinations import check_npz_and_figure
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import (
    BlockSize,
    Changes,
    Device,
    Emulate,
    Json,
    Overwrite,
    Preset,
    SimulatorSeed,
    rig_changes,
    sized_patterns,
)
from spc_hw.cli.reports import report
from spc_hw.cli.trials import show_trials
from spc_hw.errors import SpcError, require_extra
from spc_hw.foreign.layout import Layout
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.pictures import read_picture
from spc_hw.rig import Rig, open_rig


def _open(device: str, shape: Shape, emulate: bool, keys: dict[str, object]) -> Rig:
    """Only the patterns' size matters, so the time to upload them is saved."""
    blank, keys = PatternSet(np.ones((1, *shape))), {"simulator.realtime": False} | keys
    return open_rig(device, blank, emulate=emulate, changes=keys)


def calibrate(
    device: Device = "sim",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("calibration.npz"),
    patterns: Annotated[
        str, typer.Option(help="The set whose area on the mirrors is tested.")
    ] = "natural64",
    size: BlockSize = None,
    photograph: Annotated[
        Path | None, typer.Option(help="A reference camera's picture of a target, to register.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.5, max=600, help="To watch the lamp for.")] = 5,
    emulate: Emulate = False,
    preset: Preset = None,
    seed: SimulatorSeed = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure a rig, step by step. A one-page report is saved beside --out."""
    figure = check_npz_and_figure(out, overwrite)
    require_extra("view", "Calibration", "cv2", "matplotlib")
    reference = read_picture(photograph) if photograph else None

    from spc_calibration import procedure
    from spc_calibration.report import as_toml, draw_report, summary
    from spc_hw.figures import save

    keys = rig_changes(changes, preset=preset, seed=seed)
    with _open(device, sized_patterns(patterns, size).shape, emulate, keys) as rig:
        evidence = procedure.calibrate(rig, photograph=reference, seconds=seconds)
        evidence.calibration.save(out, overwrite=overwrite)
    save(draw_report(evidence), figure)
    facts = {"calibration": str(out), "report": str(figure), **summary(evidence.calibration)}
    if as_json:
        report(facts, as_json)
    else:
        report(facts | {"recommended": None}, as_json)
        print("\nRecommended keys, for these sections of the rig file:")
        print(as_toml(evidence.calibration.measured.advice))


@with_flags()
def doctor(
    file: Annotated[
        Path | None, typer.Argument(help="Another rig's readings, in place of a device.")
    ] = None,
    device: Device = "sim",
    patterns: Annotated[
        str | None,
        typer.Option(
            help="The set whose area is tested, or the file's. [default: natural64, hadamard]"
        ),
    ] = None,
    emulate: Emulate = False,
    preset: Preset = None,
    seed: SimulatorSeed = None,
    changes: Changes = None,
    out: Annotated[Path, typer.Option(help="For a file: the figure.")] = Path("layouts.png"),
    *,
    layout: Layout,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say what is wrong with a rig that looks at a white card, and what to do.

    Given a file of readings, show them under the usual orders and layouts instead.
    """
    if file:
        show_trials(file, patterns or "hadamard", layout, out, overwrite, as_json)
        return
    if flags := [flag for flag in layout.flags() if flag != "--size"]:
        raise SpcError(f"{flags[0]} is for a file of readings.")
    chosen = load_patterns(patterns or "natural64")
    shape = chosen.covering(layout.size or chosen.shape).shape

    from spc_calibration.doctor import diagnose
    from spc_calibration.findings import CURES

    with _open(device, shape, emulate, rig_changes(changes, preset=preset, seed=seed)) as rig:
        diagnosis = diagnose(rig)
    figures = {name: float(f"{value:.3g}") for name, value in diagnosis.figures.items()}
    if as_json:
        found = {f.kind: {"seen": f.seen, "cure": CURES[f.kind]} for f in diagnosis.findings}
        report({"healthy": not found, "findings": found, "figures": figures}, as_json)
    else:
        report({"figures": figures}, as_json)
        print("\n".join(map(str, diagnosis.findings)) or "The rig is healthy.")
    if diagnosis.findings:
        raise typer.Exit(1)
