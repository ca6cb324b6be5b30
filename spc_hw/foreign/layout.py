"""What a user can say about a file of readings, where the file itself leaves it open."""

from typing import Literal

from pydantic import Field

from spc_hw.arrays import Shape
from spc_hw.settings import Settings

Arrangement = Literal["signed", "pairs", "split", "single"]


class Layout(Settings):
    """Each is a flag of `spc decode`. docs/importing.md explains them."""

    select: list[str] = Field([])
    index: str | None = None
    trigger: str | None = None
    layout: Arrangement | None = None
    frames_in: Literal["rows", "columns"] | None = None
    frames: int | None = Field(None, gt=0)
    decimal: Literal["point", "comma"] | None = None
    size: Shape | None = None
    count: int | None = Field(None, gt=0)
    order: Literal["row", "column"] | None = None
    patterns_in: Literal["rows", "columns"] | None = None
