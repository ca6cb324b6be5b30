"""Holding more scenes than fit in memory."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from spc_hw.arrays import Array, Floats, Shape

MOST_HELD_BYTES = 2**30


def cache_folder() -> Path:
    return Path(os.environ.get("SPC_CACHE") or user_cache_path("spc-hw"))


def store(chunks: Iterable[bytes]) -> Array:
    """The bytes of `chunks`. Many are a memory map, whose file is gone once it is not used."""
    held, rest = bytearray(), iter(chunks)
    for chunk in rest:
        held += chunk
        if len(held) > MOST_HELD_BYTES:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=cache_folder()) as file:  # /tmp is often in memory
                file.write(held)
                held.clear()
                file.writelines(rest)
                file.flush()
                return np.memmap(file, np.uint8, "r+")
    return np.frombuffer(held, np.uint8)


def store_scenes(stacks: Iterable[Floats], shape: Shape) -> Floats:
    """Stacks of scenes as one, which may be larger than memory."""
    content = store(stack.astype(np.float32, copy=False).tobytes() for stack in stacks)
    return content.view(np.float32).reshape(-1, *shape)
