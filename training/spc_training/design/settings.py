"""What a design can be told. This file does not import torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spc_hw.linear import TYPICAL_NOISE
from spc_hw.settings import Settings

Entries = Literal["grey", "01", "pm1"]
Estimator = Literal["ple", "mean"]


class DesignSettings(Settings):
    """Each is a flag of `spc design`. docs/blocks.md explains them."""

    block: int = Field(16, ge=2, le=40, description="The side of a block, in pixels.")
    count: int = Field(32, gt=0, description="Patterns for each block.")
    entries: Entries = Field("grey", description="grey (0 to 1, in 8 bit planes), 01 or pm1 (±1).")
    noise: float = Field(
        TYPICAL_NOISE, ge=0, le=1, description="On each measurement, as a share of a white block."
    )
    relative_noise: float = Field(
        0.01, ge=0, le=1, description="More, as a share of the mean |measurement|."
    )
    components: int = Field(25, ge=1, le=200, description="Of the Gaussian mixture.")
    blocks: int = Field(100_000, ge=100, le=10**6, description="How many to fit it to.")
    estimator: Estimator = Field("ple", description="ple (piecewise linear) or mean (posterior).")
    seconds: float = Field(30, gt=0, description="The most time for the descent of an MMSE design.")
    seed: int = Field(0, ge=0, lt=2**63, description="For the blocks and the start.")

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.count > self.block**2:
            raise ValueError(f"--count can be at most the {self.block**2} pixels of a block")
        return self
