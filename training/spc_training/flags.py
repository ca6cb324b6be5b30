"""The flags that the training commands share. This file does not import torch."""

from pathlib import Path

from pydantic import Field

from spc_hw.arrays import Shape
from spc_hw.data import Dataset, load_dataset
from spc_hw.errors import SpcError
from spc_hw.operators.blocks import whole_blocks
from spc_hw.patterns import PatternSet
from spc_hw.settings import Settings, parse_size
from spc_training.settings import TrainingSettings

NEEDED = ("torch", "onnx", "onnxscript", "matplotlib")
SIDES = range(4, 257)
CROP = (64, 64)
"""About the size of the scenes from which block patterns are learned."""


class DataFlags(Settings):
    data: str = Field(description="fashion-mnist, mnist, natural, a picture folder or a stack.")
    size: str | None = Field(None, description="N, or WxH, from 4 to 256. [default: 32]")
    labels: Path | None = Field(None, description="A stack's classes: a .npy, .npz or IDX file.")
    augment: bool = Field(True, description="Fill a small set up with random views.")
    data_dir: Path | None = Field(None, description="The folder that holds a named set's files.")

    def shape(self, settings: TrainingSettings, fixed: PatternSet | None = None) -> Shape:
        """That of the scenes."""
        block = fixed.block.shape if fixed and fixed.block else settings.block_shape
        if fixed and not block and self.size is None:
            return fixed.shape
        default = whole_blocks(CROP, block) if block else (32, 32)
        shape = default if self.size is None else parse_size(self.size)
        if shape is None or not all(side in SIDES for side in shape):
            raise SpcError("--size must be like 32 or 64x48, with sides from 4 to 256.")
        if not fixed:
            settings.count_for(shape[0] * shape[1])
        return whole_blocks(shape, block or (1, 1))

    def load(self, settings: TrainingSettings, fixed: PatternSet | None = None) -> Dataset:
        if self.labels and settings.task != "classify":
            raise SpcError("--labels is for --task classify.")
        return load_dataset(
            self.data,
            self.shape(settings, fixed),
            labels=settings.task == "classify" and (self.labels or True),
            augment=self.augment,
            crops=bool(settings.block or (fixed and fixed.block)),
            data_dir=self.data_dir,
            seed=settings.seed,
        )
