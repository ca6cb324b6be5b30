"""What a training run can be told. This file does not import torch."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spc_hw.errors import SpcError
from spc_hw.linear import TYPICAL_NOISE
from spc_hw.settings import Settings

DEFAULT_MINUTES = 10.0
_MOST_PATTERN_VALUES = 2**27  # the decoder holds two such matrices, and ONNX stops at 2 GiB


class TrainingSettings(Settings):
    """The flags of `spc train`, which docs/training.md explains."""

    task: Literal["recover"] = "recover"
    count: PositiveInt | None = None
    prior: Literal["gaussian", "none"] = "gaussian"
    prior_mean: float = 0.0
    prior_spread: PositiveFloat = 1.0
    prior_weight: NonNegativeFloat = 0.01
    noise: float = Field(TYPICAL_NOISE, ge=0, le=1)
    minutes: PositiveFloat | None = None
    epochs: PositiveFloat | None = None
    seed: NonNegativeInt = 0

    def count_for(self, pixels: int) -> int:
        """The number of patterns: by default a tenth of the pixels, up to what a DLPC900 holds."""
        count = self.count or min(max(pixels // 10, 1), 200)
        most = min(pixels, _MOST_PATTERN_VALUES // pixels)
        if count > most:
            raise SpcError(f"--count is {count}, and at most {most} suit {pixels} pixels.")
        return count
