"""What the commands do with a run that was stopped early. This file does not import torch."""

from pathlib import Path

from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.progress import console


def is_unfinished(out: Path, checkpoint: Path) -> bool:
    """Whether `out` is the early result of the run in `checkpoint`, which may then replace it."""
    return checkpoint.exists() and out.is_file() and not _finished(load_patterns(out))


def settle(result: PatternSet, checkpoint: Path) -> None:
    """Once the result is saved: delete the checkpoint, or say how to go on from it."""
    if _finished(result):
        checkpoint.unlink(missing_ok=True)
    else:
        console.print(f"To go on from {checkpoint}, run the same command again.")


def _finished(result: PatternSet) -> bool:
    return (result.meta.training or {}).get("finished") is not False
