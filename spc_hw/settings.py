"""The base of everything that a user can set, and the sizes that they type."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from spc_hw.arrays import Shape
from spc_hw.errors import SpcError, explain


class Settings(BaseModel):
    """Checked once and then fixed. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """From what a user gave, whose mistakes are raised as `SpcError`."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise SpcError(explain(error)) from error


def parse_size(text: str) -> Shape | None:
    """Rows and columns from `WxH`, or from the side of a square."""
    size = re.fullmatch(r"\s*(\d{1,4})\s*(?:[xX×]\s*(\d{1,4})\s*)?", text)
    return (int(size[2] or size[1]), int(size[1])) if size else None


def required_size(text: str) -> Shape:
    if not (shape := parse_size(text)) or not all(shape):
        raise SpcError(f"--size must be like 64 or 64x48, not {text!r}.")
    return shape
