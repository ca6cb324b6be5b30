"""The base of everything that a user can set."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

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
