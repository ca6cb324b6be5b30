"""The base of everything that a user can set."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Checked once and then fixed. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
