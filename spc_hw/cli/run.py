"""`spc run`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.common import (
    OUT_HELP,
    CalibrationFile,
    Changes,
    DecoderNoise,
    Device,
    Emulate,
    Json,
    Method,
    Overwrite,
    Preset,
    report_frames,
    required_size,
    rig_changes,
)
from spc_hw.decoding import load_decoder
from spc_hw.live.display import open_view
from spc_hw.live.run import run as run_rig
from spc_hw.live.terminal import TerminalView
from spc_hw.patterns import load_patterns
from spc_hw.rig import open_rig


def run(
    patterns: Annotated[
        str, typer.Option(help="A pattern file, or natural64, fashion32 or fashion32-classes.")
    ] = "natural64",
    size: Annotated[str | None, typer.Option(help="For block patterns: N, or WxH.")] = None,
    decoder: Method = None,
    decoder_noise: DecoderNoise = None,
    device: Device = "sim",
    emulate: Emulate = False,
    calibration: CalibrationFile = None,
    scene: Annotated[
        Path | None, typer.Option(help="For the simulator: a picture, folder, video or .npy stack.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    record: Annotated[Path | None, typer.Option(help="Record the raw readings here.")] = None,
    out: Annotated[Path | None, typer.Option(help=OUT_HELP)] = None,
    view: Annotated[bool, typer.Option(help="Show the live picture.")] = True,
    preset: Preset = None,
    seed: Annotated[int | None, typer.Option(help="For the simulator's noise and faults.")] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Run the simulator flat out, not in real time.")
    ] = False,
    changes: Changes = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the camera: show the masks, measure, decode, watch and record."""
    chosen = load_patterns(patterns)
    chosen = chosen.covering(required_size(size) if size else chosen.shape)
    decode = load_decoder(chosen, decoder, noise=decoder_noise)
    with open_rig(
        device,
        chosen,
        emulate=emulate,
        scene=scene,
        changes=rig_changes(changes, preset=preset, seed=seed, realtime=False if fast else None),
        calibration=calibration,
    ) as rig:
        length = rig.bench.scene.length if rig.bench else None
        if frames is None and length and length > 1 and (out or record or not view):
            frames = length
        with closing(open_view() if view else TerminalView(picture=False)) as shown:
            counts = run_rig(
                rig,
                frames=frames,
                record=record,
                out=out,
                view=shown,
                decoder=decode,
                overwrite=overwrite,
            )
    report_frames(counts, as_json)
