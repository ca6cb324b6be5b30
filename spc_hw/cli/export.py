"""`spc export`."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.arrays import Shape
from spc_hw.cli.flags import Overwrite, parse_size
from spc_hw.errors import SpcError
from spc_hw.export import export_masks, export_patterns
from spc_hw.patterns import load_patterns
from spc_hw.rigfile import load_rig_settings
from spc_hw.serving.description import model_name
from spc_hw.serving.repository import export_onnx, export_triton


def export(
    patterns: Annotated[str, typer.Argument(help="A pattern file, or a shipped set's name.")],
    out: Annotated[
        Path, typer.Option(help="Patterns: .npy or .mat. Decoder: .onnx. Masks: .bin, or a folder.")
    ],
    device: Annotated[str, typer.Option(help="The rig file that places the masks.")] = "sim",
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
) -> None:
    """Write the patterns, their masks for a DMD, or their decoder, for other software."""
    ending = out.suffix.lower()
    if triton:
        export_triton(load_patterns(patterns), model_name(patterns), out, overwrite=overwrite)
    elif ending == ".onnx":
        export_onnx(load_patterns(patterns), out, overwrite=overwrite)
    elif ending in (".npy", ".mat"):
        export_patterns(load_patterns(patterns), out, overwrite=overwrite)
    elif ending in ("", ".bin") or out.is_dir():
        settings = load_rig_settings(device)
        export_masks(
            load_patterns(patterns),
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
    print(f"Wrote {out}")


def _mirrors(text: str | None, stated: Shape | None) -> Shape:
    if text is None and stated:
        return stated
    if size := parse_size(text or ""):
        return size
    raise SpcError("Give the DMD's width and height, as in --mirrors 1024x768.")
