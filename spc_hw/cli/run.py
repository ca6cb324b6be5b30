"""`spc run`."""

import tomllib
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from spc_hw.cli.common import OUT_HELP, Json, Overwrite, report_frames
from spc_hw.errors import SpcError
from spc_hw.live.display import open_view
from spc_hw.live.run import run as run_rig
from spc_hw.live.terminal import TerminalView
from spc_hw.rig import open_rig


def run(
    patterns: Annotated[
        str, typer.Option(help="A pattern file, or natural64, fashion32 or fashion32-classes.")
    ] = "natural64",
    device: Annotated[str, typer.Option(help="sim, or a TOML rig file.")] = "sim",
    emulate: Annotated[
        bool, typer.Option("--emulate", help="Run the rig file's drivers on the simulator.")
    ] = False,
    scene: Annotated[
        Path | None, typer.Option(help="For the simulator: a picture, folder, video or .npy stack.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    record: Annotated[Path | None, typer.Option(help="Record the raw readings here.")] = None,
    out: Annotated[Path | None, typer.Option(help=OUT_HELP)] = None,
    view: Annotated[bool, typer.Option(help="Show the live picture.")] = True,
    preset: Annotated[
        str | None, typer.Option(help="For the simulator: ideal, typical or harsh.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the simulator's noise and faults.")] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Run the simulator flat out, not in real time.")
    ] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a rig file key. May repeat."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the camera: show the masks, measure, decode, watch and record."""
    flags = {"preset": preset, "seed": seed, "realtime": False if fast else None}
    settings = {f"simulator.{key}": value for key, value in flags.items() if value is not None}
    with open_rig(
        device,
        patterns,
        emulate=emulate,
        scene=scene,
        changes=settings | dict(map(_parse_change, changes or [])),
    ) as rig:
        length = rig.bench.scene.length if rig.bench else None
        if frames is None and length and length > 1 and (out or record or not view):
            frames = length
        with closing(open_view() if view else TerminalView(picture=False)) as shown:
            counts = run_rig(
                rig, frames=frames, record=record, out=out, view=shown, overwrite=overwrite
            )
    report_frames(counts, as_json)


def _parse_change(text: str) -> tuple[str, object]:
    """`key=value`, where the value is as in TOML, though text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SpcError(f"--set takes KEY=VALUE, as in dmd.exposure_us=200, not {text!r}.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
