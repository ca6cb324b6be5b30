"""`spc export`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.arrays import Shape
from spc_hw.cli.flags import (
    BlockSize,
    Changes,
    Json,
    Overwrite,
    PatternFile,
    rig_changes,
    sized_patterns,
)
from spc_hw.cli.reports import report
from spc_hw.errors import SpcError
from spc_hw.export import export_masks, export_patterns
from spc_hw.rigfile import load_rig_settings
from spc_hw.serving.description import model_name
from spc_hw.serving.repository import export_onnx, export_triton
from spc_hw.settings import parse_size


def export(
    patterns: PatternFile,
    out: Annotated[
        Path, typer.Option(help="Patterns: .npy or .mat. Decoder: .onnx. Masks: .bin, or a folder.")
    ],
    size: BlockSize = None,
    device: Annotated[str, typer.Option(help="The rig file that places the masks.")] = "sim",
    changes: Changes = None,
    mirrors: Annotated[
        str | None, typer.Option(metavar="WxH", help="The DMD's size, if not that of --device.")
    ] = None,
    png: Annotated[bool, typer.Option("--png", help="Write the pictures as PNG, not BMP.")] = False,
    row_bytes: Annotated[
        int | None, typer.Option(max=2**14, help="For .bin: pad rows, as to 256 for a 1080p ALP.")
    ] = None,
    triton: Annotated[
        bool, typer.Option("--triton", help="Add the decoder to the Triton repository --out.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write the patterns, their masks for a DMD, or their decoder, for other software."""
    chosen, ending = sized_patterns(patterns, size), out.suffix.lower()
    if triton:
        export_triton(chosen, model_name(patterns), out, overwrite=overwrite)
    elif ending == ".onnx":
        export_onnx(chosen, out, overwrite=overwrite)
    elif ending in (".npy", ".mat"):
        export_patterns(chosen, out, overwrite=overwrite)
    elif ending in ("", ".bin") or out.is_dir():
        settings = load_rig_settings(device, rig_changes(changes))
        export_masks(
            chosen,
            out,
            _mirrors(mirrors, settings.dmd.stated_mirrors),
            placement=settings.placement,
            mode=settings.dmd.masks,
            picture_format="png" if png else "bmp",
            row_bytes=row_bytes,
            overwrite=overwrite,
        )
    else:
        raise SpcError(
            f"--out must be a folder or end in .npy, .mat, .onnx or .bin, not {out.suffix}."
        )
    report({"out": str(out)}, as_json)


def _mirrors(text: str | None, stated: Shape | None) -> Shape:
    if text is None and stated:
        return stated
    if size := parse_size(text or ""):
        return size
    raise SpcError("Give the DMD's width and height, as in --mirrors 1024x768.")
