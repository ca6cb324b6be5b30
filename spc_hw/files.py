"""Writing files without losing what is already there."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spc_hw.errors import SpcError

PathLike = str | os.PathLike[str]
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, None)  # NumPy's short writes have no number


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse a destination that is taken or cannot be written, before any work is done."""
    if path.is_dir():
        raise SpcError(f"{path} is a folder. Give a file name.")
    if path.exists() and not overwrite:
        raise SpcError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise SpcError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise SpcError(f"Cannot write {path}: the folder {path.parent} is read-only.")


@contextmanager
def whole_file(path: Path, salvage: bool = False) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` if the block succeeds and writes to it.

    To `salvage` what cannot be made again, a file that fills the disk is left under that name.
    """
    partial = path.with_name(f"{path.stem}.partial-{secrets.token_hex(3)}{path.suffix}")
    kept = False
    try:
        yield partial
        if partial.exists():
            partial.replace(path)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        kept = salvage and partial.exists()
        rest = f" What was written is in {partial}." * kept
        raise SpcError(f"Cannot write {path}: {error}. Is the disk full?{rest}") from error
    finally:
        if not kept:
            partial.unlink(missing_ok=True)


def save_bytes(path: PathLike, content: bytes, overwrite: bool) -> None:
    check_writable(Path(path), overwrite)
    with whole_file(Path(path)) as partial:
        partial.write_bytes(content)


def as_cell(text: str) -> str:
    """`text` for a CSV file, such that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
