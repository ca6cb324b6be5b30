"""Refusing a command's `--out` before any work is done."""

from pathlib import Path

from spc_hw.errors import SpcError, require_extra
from spc_hw.files import check_writable

_FIGURE_ENDINGS = (".png", ".pdf", ".svg")


def check_figure(path: Path, overwrite: bool) -> None:
    """Refuse a figure that could not be drawn, before the work that it is to show."""
    if path.suffix.lower() not in _FIGURE_ENDINGS:
        raise SpcError(f"Cannot draw {path}: it must end in {', '.join(_FIGURE_ENDINGS)}.")
    check_writable(path, overwrite)
    require_extra("view", "Drawing a figure", "matplotlib")


def check_npz(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".npz":
        raise SpcError(f"--out must end in .npz, and {out} does not.")
    check_writable(out, overwrite)


def check_npz_and_figure(out: Path, overwrite: bool) -> Path:
    """Refuse a name for a result that is not free, or whose `.png` is not. Returns the latter."""
    check_npz(out, overwrite)
    check_writable(out.with_suffix(".png"), overwrite)
    return out.with_suffix(".png")
