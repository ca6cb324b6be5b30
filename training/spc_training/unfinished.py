"""What the commands do with a run that was stopped early. This file does not import torch."""

from pathlib import Path
from typing import Annotated

import typer

from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.progress import console

Resume = Annotated[
    bool, typer.Option("--resume", help="Refuse to start afresh if there is no checkpoint.")
]


def checkpoint_of(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def may_replace(out: Path, overwrite: bool, resume: bool) -> bool:
    """Whether a run may write over `out`: if told to, or if that is its own early result."""
    stopped = checkpoint_of(out).exists()
    if resume and not stopped:
        raise SpcError(f"There is no {checkpoint_of(out)} to resume from.")
    return overwrite or (stopped and out.is_file() and not _finished(load_patterns(out)))


def save_result(result: PatternSet, out: Path, replacing: bool) -> Path:
    """Then delete the checkpoint, or say how to go on from it. Returns the name that was used."""
    checkpoint = checkpoint_of(out)
    # The name was free at the start. Should it be taken now, the training must not be lost.
    while out.exists() and not replacing:
        out = out.with_stem(f"{out.stem}-new")
    result.save(out, overwrite=replacing)
    if _finished(result):
        checkpoint.unlink(missing_ok=True)
    else:
        console.print(f"To go on from {checkpoint}, run the same command again.")
    return out


def _finished(result: PatternSet) -> bool:
    return (result.meta.training or {}).get("finished") is not False
