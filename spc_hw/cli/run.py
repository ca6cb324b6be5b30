"""`spc run`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spc_hw.cli.decoders import DecoderFlags
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import (
    OUT_HELP,
    AllowHost,
    BlockSize,
    CalibrationFile,
    Changes,
    Device,
    Emulate,
    Host,
    Json,
    MaxError,
    Overwrite,
    Port,
    Preset,
    SimulatorSeed,
    address_of,
    rig_changes,
    sized_patterns,
)
from spc_hw.cli.reports import report_frames
from spc_hw.errors import require_extra
from spc_hw.live.display import open_view, text_view
from spc_hw.live.run import run as run_rig
from spc_hw.live.state import View
from spc_hw.rig import Rig, open_rig
from spc_hw.serving import NEEDED

if TYPE_CHECKING:
    from spc_hw.serving.address import Address


@with_flags()
def run(
    patterns: Annotated[
        str, typer.Option(help="A pattern file, or a shipped set's name.")
    ] = "natural64",
    size: BlockSize = None,
    *,
    decoder: DecoderFlags,
    device: Device = "sim",
    emulate: Emulate = False,
    calibration: CalibrationFile = None,
    max_error: MaxError = None,
    scene: Annotated[
        Path | None, typer.Option(help="For the simulator: a picture, folder, video or .npy stack.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    record: Annotated[Path | None, typer.Option(help="Record the raw readings here.")] = None,
    out: Annotated[Path | None, typer.Option(help=OUT_HELP)] = None,
    view: Annotated[bool, typer.Option(help="Show the live picture.")] = True,
    web: Annotated[bool, typer.Option("--web", help="Show it on a web page instead.")] = False,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_host: AllowHost = None,
    preset: Preset = None,
    seed: SimulatorSeed = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Run the simulator flat out, not in real time.")
    ] = False,
    changes: Changes = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the camera: show the masks, measure, decode, watch and record."""
    chosen = sized_patterns(patterns, size)
    decode = decoder.load(chosen)
    address = address_of(host, port, allow_host) if web else None
    if web:
        require_extra("serve", "The live page", *NEEDED)
    keys = rig_changes(changes, preset=preset, seed=seed, realtime=False if fast else None)
    if max_error:
        keys["detector.max_error"] = max_error
    with open_rig(
        device, chosen, emulate=emulate, scene=scene, changes=keys, calibration=calibration
    ) as rig:
        length = rig.bench.scene.length if rig.bench else None
        if frames is None and length and length > 1 and (out or record or not (view or web)):
            frames = length
        with closing(_open_view(rig, Path(patterns).name, view, address)) as shown:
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


def _open_view(rig: Rig, title: str, wanted: bool, address: "Address | None") -> View:
    if address is None:
        return open_view() if wanted else text_view(picture=False)
    from spc_hw.live.web import WebView

    return WebView(title + " · simulated" * bool(rig.bench), rig.frame_s, address)
