"""Flags that several commands share, and the reading of their values."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.settings import required_size

if TYPE_CHECKING:
    from spc_hw.serving.address import Address

OUT_HELP = "Write the results: .npy, .png, .tif, .h5, .csv, .mp4, .mkv, .mov or .avi."
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
DataDir = Annotated[Path | None, typer.Option(help="The folder that holds a named set's files.")]
Labels = Annotated[Path | None, typer.Option(help="A stack's classes: a .npy, .npz or IDX file.")]
PatternFile = Annotated[str, typer.Argument(help="A pattern file, or a shipped set's name.")]
PatternsOut = Annotated[Path, typer.Option(help="The pattern file to write.")]
TestData = Annotated[str, typer.Option(help="fashion-mnist, mnist, a picture folder or a stack.")]
BlockSize = Annotated[str | None, typer.Option(help="For block patterns: the picture's N, or WxH.")]
Noise = Annotated[
    float, typer.Option(min=0, max=1, help="On each measurement, as a share of all white.")
]
MaxError = Annotated[
    float | None, typer.Option(min=1e-6, help="Accept frames with an estimated error up to this.")
]
SimulatorSeed = Annotated[int | None, typer.Option(help="For the simulator's noise and faults.")]
Device = Annotated[str, typer.Option(help="sim, or a TOML rig file.")]
Emulate = Annotated[
    bool, typer.Option("--emulate", help="Run the rig file's drivers on the simulator.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a rig file key. May repeat."),
]
Preset = Annotated[str | None, typer.Option(help="For the simulator: ideal, typical or harsh.")]
CalibrationFile = Annotated[Path | None, typer.Option(help="A file from spc calibrate.")]
Host = Annotated[
    str, typer.Option(help="The address to listen on. All but loopback need SPC_TOKEN.")
]
Port = Annotated[int, typer.Option(help="The port to listen on, or 0 for any.")]
AllowHost = Annotated[
    list[str] | None, typer.Option(help="Another name that clients use for this computer.")
]


def sized_patterns(source: str, size: str | None) -> PatternSet:
    patterns = load_patterns(source)
    return patterns.covering(required_size(size)) if size else patterns


def token() -> str | None:
    """From the environment, as every user of a computer can read a command's arguments."""
    return os.environ.get("SPC_TOKEN") or None


def address_of(host: str, port: int, allow_host: list[str] | None) -> "Address":
    from spc_hw.serving.address import Address

    return Address.checked(host=host, port=port, token=token(), allow_host=allow_host or [])


def rig_changes(changes: list[str] | None, **simulator: object) -> dict[str, object]:
    """The rig file keys that `--set` and the simulator's flags override."""
    flags = {f"simulator.{key}": value for key, value in simulator.items() if value is not None}
    return flags | dict(map(_parse_change, changes or []))


def _parse_change(text: str) -> tuple[str, object]:
    """`key=value`, where the value is as in TOML, though text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SpcError(f"--set takes KEY=VALUE, as in dmd.exposure_us=200, not {text!r}.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def parse_numbers(text: str, flag: str) -> list[float]:
    """A list such as `1,2.5`, in order and with no repeats."""
    try:
        return sorted({float(part.replace("−", "-")) for part in text.split(",")})
    except ValueError as error:
        raise SpcError(f"{flag} takes numbers with commas between them, not {text!r}.") from error
