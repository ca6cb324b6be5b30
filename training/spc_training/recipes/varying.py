"""Changes to the scenes of a training step, so that a network cannot learn them by heart."""

import torch
from torch import Tensor
from torch.nn import functional

from spc_training.statistics import LinearModel

_MOVED_SHARE, _CONTRAST_SPREAD = 0.6, 0.2
_SCENES_PER_STRANGER = 24
_UPSIDE_DOWN_SHARE, _SIDEWAYS_SHARE, _NEGATIVE_SHARE = 0.3, 0.2, 0.3


def tumbled(scenes: Tensor) -> Tensor:
    """Some upside down, some negative and, if they are square, some on their side.

    Over half stay upright, so that the patterns still suit a sky at the top.
    """
    flip, turn, negate = torch.rand(3, len(scenes), 1, 1, device=scenes.device)
    scenes = torch.where(flip < _UPSIDE_DOWN_SHARE, scenes.flip(1), scenes)
    if scenes.shape[1] == scenes.shape[2]:
        scenes = torch.where(turn < _SIDEWAYS_SHARE, scenes.mT, scenes)
    return torch.where(negate < _NEGATIVE_SHARE, 1 - scenes, scenes)


def varied(scenes: Tensor, linear: LinearModel) -> Tensor:
    """A classifier soon knows its scenes by heart, unless they move and change in contrast.

    A few are replaced by scenes of no class, or it would be sure of anything that it is shown.
    """
    count, device = len(scenes), scenes.device
    moved = torch.rand(count, 1, device=device) < _MOVED_SHARE
    rows, columns = (_shifted(side, moved) for side in linear.shape)
    each = torch.arange(count, device=device)[:, None, None]
    shifted = linear.shrink(scenes)[each, rows[:, :, None], columns[:, None]]
    power = (_CONTRAST_SPREAD * torch.randn(count, 1, 1, device=device)).exp()
    # The threshold keeps black as black, where shrinking has left rounding errors.
    changed = functional.threshold(shifted, 1e-5, 0) ** power
    own = own_scenes(count)
    return linear.enlarge(torch.cat([changed[:own], _strangers(changed[own:])]))


def own_scenes(batch: int) -> int:
    """How many of a batch, from its start, keep their class."""
    return batch - batch // _SCENES_PER_STRANGER


def _strangers(like: Tensor) -> Tensor:
    """Plain cards, shading and blotches of any size."""
    count, device = len(like), like.device
    fields = (torch.randn(count, 1, side, side, device=device) for side in (2, 4, 8, 16))
    layers = torch.cat(
        [functional.interpolate(f, like.shape[1:], mode="bilinear") for f in fields], 1
    )
    strengths = 0.3 * torch.rand(count, 4, 1, 1, device=device) ** 2
    contrast = 1.5 * torch.rand(count, 1, 1, device=device)
    return (0.5 + contrast * (layers * strengths).sum(1)).clamp(0, 1)


def _shifted(side: int, moved: Tensor) -> Tensor:
    """Pixel numbers (count, side) that shift the scenes that are `moved` by up to 3%."""
    reach = round(side / 32)
    shifts = moved * torch.randint(-reach, reach + 1, moved.shape, device=moved.device)
    return (torch.arange(side, device=moved.device) + shifts).clamp(0, side - 1)
