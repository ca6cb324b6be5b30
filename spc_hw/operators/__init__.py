"""Sets of patterns as linear maps from scenes to measurements, with no need for their matrix."""

from spc_hw.operators.base import Operator, Structure
from spc_hw.operators.blocks import Blocks, Raster
from spc_hw.operators.matrix import Matrix
from spc_hw.operators.separable import Fourier, Hadamard, Separable

__all__ = [
    "Blocks",
    "Fourier",
    "Hadamard",
    "Matrix",
    "Operator",
    "Raster",
    "Separable",
    "Structure",
]
