"""Decoders from a gather with missing traces at zero, (batch, time, traces), to the whole one."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_training.networks.base import Network, zeroed

_FOLD, _WIDTH, _DEPTH = 8, 32, 4
_QUIET = 1e-4


class Restorer(Network):
    """Recorded traces pass unchanged, and the others come out on their scale and zero level."""

    def forward(self, measurements: Tensor) -> Tensor:
        kept = (measurements.abs().amax(1, keepdim=True) > 0).float()
        share = kept.mean(2, keepdim=True).clamp(min=1e-6)
        level = measurements.mean((1, 2), keepdim=True) / share
        centred = (measurements - level) * kept
        scale = centred.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)
        guess = self._guess((centred / scale)[:, None], kept[:, None])[:, 0].float()
        return measurements + (1 - kept) * (guess * scale + level)

    @abstractmethod
    def _guess(self, traces: Tensor, kept: Tensor) -> Tensor:
        """`traces` (batch, 1, time, traces) are within ±1, and `kept` is (batch, 1, 1, traces)."""


class PaperRestorer(Restorer):
    """Five layers of 128 filters, and one that makes the gather."""

    def __init__(self) -> None:
        super().__init__()
        hidden = [(nn.Conv2d(128 if n else 1, 128, 3, padding=1), nn.ReLU()) for n in range(5)]
        layers = [layer for pair in hidden for layer in pair]
        self.layers = nn.Sequential(*layers, nn.Conv2d(128, 1, 3, padding=1))

    def _guess(self, traces: Tensor, kept: Tensor) -> Tensor:
        guess: Tensor = self.layers(traces)
        return guess


class _Gated(nn.Module):
    """A product of two filters, as following a dip is: one finds it, and one reads along it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.look_around = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.widen = nn.Conv2d(channels, 2 * channels, 1)
        self.narrow = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        values, gates = self.widen(features + self.look_around(features)).chunk(2, 1)
        change: Tensor = self.narrow(values * gates.sigmoid())
        return features + change


class DipRestorer(Restorer):
    """Works on 8 samples of a trace at a time, after an automatic gain control."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Conv2d(_FOLD, _WIDTH, 3, padding=1)
        self.read_mask = nn.Conv2d(1, _WIDTH, (1, 5), padding=(0, 2))
        self.mix = nn.Sequential(*(_Gated(_WIDTH) for _ in range(_DEPTH)))
        self.write = zeroed(nn.Conv2d(_WIDTH, _FOLD, 3, padding=1))

    def _guess(self, traces: Tensor, kept: Tensor) -> Tensor:
        samples = traces.shape[2]
        padded = functional.pad(traces[:, 0], (0, 0, 0, -samples % _FOLD))
        folded = torch.unflatten(padded, 1, (-1, _FOLD)).transpose(1, 2)
        power = functional.avg_pool2d(folded.square().mean(1, keepdim=True), (5, 7), 1, (2, 3))
        live = functional.avg_pool2d(kept, (1, 7), 1, (0, 3)).clamp(min=0.1)
        gain = (power / live).clamp(min=_QUIET**2).sqrt()
        folded = (folded / gain).contiguous(memory_format=torch.channels_last)
        guess: Tensor = self.write(self.mix(self.read(folded) + self.read_mask(kept))) * gain
        return guess.transpose(1, 2).flatten(1, 2)[:, None, :samples]
