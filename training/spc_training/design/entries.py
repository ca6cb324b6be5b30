"""The values that designed patterns may take."""

import torch
from torch import Tensor

from spc_training.design.settings import Entries

_GREY_LEVELS = 255


def bounds(entries: Entries) -> tuple[float, float]:
    return -1.0 if entries == "pm1" else 0.0, 1.0


def rounded(patterns: Tensor, entries: Entries) -> Tensor:
    """To what a DMD shows: two values, or the 256 of eight bit planes."""
    if entries == "grey":
        return (patterns * _GREY_LEVELS).round() / _GREY_LEVELS
    low, high = bounds(entries)
    return torch.where(patterns > (low + high) / 2, high, low)
