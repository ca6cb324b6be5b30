"""What a training run can be told. This file does not import torch."""

from typing import Literal

from pydantic import Field

from spc_hw.arrays import Shape
from spc_hw.errors import SpcError
from spc_hw.linear import TYPICAL_NOISE
from spc_hw.settings import Settings

Entries = Literal["pm1", "01", "dense"]
Prior = Literal["gaussian", "laplacian", "none"]
_MOST_PATTERN_VALUES = 2**27  # the decoder holds two such matrices, and ONNX stops at 2 GiB


class TrainingSettings(Settings):
    """Each is a flag of `spc train`. docs/training.md explains them."""

    task: Literal["recover", "classify"] = Field("recover", description="recover or classify.")
    recipe: Literal["default", "paper"] = Field("default", description="default or paper.")
    count: int | None = Field(
        None, gt=0, description="Patterns. [default: a tenth of the pixels, at most 200]"
    )
    block: int | None = Field(
        None, ge=4, le=64, description="Learn patterns of this side, for block after block."
    )
    entries: Entries = Field("pm1", description="The patterns' values: pm1 (±1), 01 or dense.")
    binarise: Literal["sign", "penalty"] | None = Field(
        None, description="sign or penalty. [default: sign, but penalty for the paper recipe]"
    )
    rho: float = Field(100.0, gt=0, description="The weight that the penalty rises to.")
    prior: Prior = Field("gaussian", description="gaussian, laplacian or none.")
    prior_mean: float = Field(0.0, description="In units of √pixels.")
    prior_spread: float = Field(1.0, gt=0, description="σ or b, in units of √pixels.")
    prior_weight: float = Field(0.01, ge=0, description="Of the KL term in the loss.")
    noise: float = Field(
        TYPICAL_NOISE, ge=0, le=1, description="On each measurement, as a share of all white."
    )
    relative_noise: float = Field(
        0.0, ge=0, le=1, description="More, as a share of the scene's mean |measurement|."
    )
    tumble: bool = Field(
        False, description="Turn some scenes over and make some negative: for a few photographs."
    )
    minutes: float | None = Field(
        None, gt=0, description="Time to train for. [default: 10; 100 epochs for the paper recipe]"
    )
    epochs: float | None = Field(
        None, gt=0, description="Passes over the data, for a repeatable run."
    )
    batch: int | None = Field(
        None, ge=2, le=2**16, description="Scenes a step, over all ranks. [default: the recipe's]"
    )
    seed: int = Field(0, ge=0, lt=2**63, description="For the data, the start and the noise.")
    accelerator: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto, cpu or cuda.")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="auto, float32 or bfloat16."
    )

    @property
    def block_shape(self) -> Shape | None:
        return (self.block, self.block) if self.block else None

    def count_for(self, pixels: int) -> int:
        """The number of patterns: by default a tenth of the pixels, up to what a DLPC900 holds."""
        pixels = self.block**2 if self.block else pixels
        count = self.count or min(max(pixels // 10, 1), 200)
        most = min(pixels, _MOST_PATTERN_VALUES // pixels)
        if count > most:
            raise SpcError(f"--count is {count}, and at most {most} suit {pixels} pixels.")
        return count
