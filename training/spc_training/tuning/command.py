"""`spc finetune`. `spc --help` loads this file, so torch is imported only inside."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spc_hw.calibration import load_calibration
from spc_hw.cli.destinations import check_npz_and_figure
from spc_hw.cli.flags import (
    CalibrationFile,
    Changes,
    DataDir,
    Emulate,
    Json,
    Labels,
    Overwrite,
    PatternsOut,
    Preset,
    rig_changes,
)
from spc_hw.cli.reports import report
from spc_hw.data.stacks import read_labels
from spc_hw.decoding import load_decoder
from spc_hw.errors import SpcError, require_extra
from spc_hw.patterns import load_patterns
from spc_hw.progress import console
from spc_hw.recording import Recording
from spc_hw.rig import open_rig
from spc_training.tuning.examples import FEWEST, from_recording, from_rig
from spc_training.tuning.known import reference_pictures, scenes_to_show


def finetune(
    patterns: Annotated[
        str | None, typer.Option(help="The set to tune. [default: the recording's, or natural64]")
    ] = None,
    device: Annotated[str | None, typer.Option(help="Show scenes on this rig, or on sim.")] = None,
    recording: Annotated[Path | None, typer.Option(help="Or learn from this recording.")] = None,
    data: Annotated[
        str | None, typer.Option(help="The scenes to show, or each recorded frame's picture.")
    ] = None,
    labels: Labels = None,
    data_dir: DataDir = None,
    scenes: Annotated[int, typer.Option(min=FEWEST, help="How many to show on --device.")] = 100,
    steps: Annotated[int, typer.Option(min=0, help="Of descent on the weights.")] = 600,
    seed: Annotated[int, typer.Option(min=0, help="For the choice of scenes and batches.")] = 0,
    calibration: CalibrationFile = None,
    emulate: Emulate = False,
    preset: Preset = None,
    changes: Changes = None,
    out: PatternsOut = Path("tuned.npz"),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Adapt a decoder to a rig's own readings of known scenes, unless that is no better."""
    figure = check_npz_and_figure(out, overwrite)
    require_extra("train", "Fine-tuning", "torch", "onnx", "matplotlib")
    applied = load_calibration(calibration) if calibration else None

    from spc_hw.figures import save
    from spc_training.tuning import tuner
    from spc_training.tuning.figure import draw_tuning

    if recording and not device:
        with Recording(recording) as opened:
            original = load_patterns(patterns or opened.patterns)
            opened.check_patterns(original)
            pictures = (
                reference_pictures(data, original.shape, applied or opened.calibration)
                if data
                else None
            )
            examples = from_recording(
                opened, pictures, read_labels(labels) if labels else None, applied
            )
    elif device and data and not recording:
        original = load_patterns(patterns or "natural64")
        tuner.tunable_decoder(original)  # before the slow part
        wanted = load_decoder(original).class_names is not None and (labels or True)
        shown = scenes_to_show(data, original.shape, wanted, data_dir, scenes, seed)
        keys = rig_changes(changes, preset=preset, realtime=False)
        with open_rig(device, original, emulate=emulate, changes=keys, calibration=applied) as rig:
            if rig.bench:
                rig.bench.hold_up(np.ones((1, 1)))
            else:
                console.print("A plain white card must fill the view until the scenes are done.")
            examples = from_rig(rig, *shown)
    else:
        raise SpcError("Give either --device with --data, or --recording with --data or --labels.")

    tuned = tuner.finetune(original, examples, steps, seed)
    tuned.patterns.save(out, overwrite=overwrite)
    save(draw_tuning(original, tuned, examples), figure)
    facts = {
        "patterns": str(out),
        "picture": str(figure),
        "frames": len(examples.measurements),
        "held_out": len(tuned.held_out),
        f"{tuned.measure}_before": round(tuned.before, 4),
        f"{tuned.measure}_after": round(tuned.after, 4),
        "decoder": "new" if tuned.better else "old, as the new one was not clearly better",
    }
    report(facts, as_json)
