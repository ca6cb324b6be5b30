"""The sensing layer of a survey: a chance for each receiver to be kept."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.arrays import Bits
from spc_training.seismic.masks import Rules
from spc_training.sensing import Sensing

_SPACING = 7
"""Receivers this far apart hardly affect each other's traces, so they are tried together."""

_START_LEAN = 0.6
_STRANGE_SHARE = 0.25


class Receivers(Sensing):
    """Windows (batch, time, receivers) to the same with the missing traces at zero.

    A mask has no useful slope between kept and missing. So while it learns, the first half of a
    batch is pairs of one window, with a few receivers switched, and `gain` reads off the effect.
    The other windows get shifted masks, and some get random gaps, so that the decoder cannot
    learn its few shots by heart, and copes with dead traces.
    """

    lowest: Tensor
    highest: Tensor
    start: Tensor
    settled: Tensor

    def __init__(self, rules: Rules, start: Bits, learned: bool) -> None:
        chances = torch.from_numpy(start).float()[None]
        super().__init__(chances)
        self._rules, self.soft = rules, learned
        self.register_buffer("lowest", torch.from_numpy(rules.required).float())
        self.register_buffer("highest", torch.from_numpy(~rules.forbidden).float())
        self.register_buffer("start", chances.clone())
        self.register_buffer("settled", torch.tensor(False))
        if learned:
            self.latent = nn.Parameter(torch.lerp(chances.mean(), chances, _START_LEAN))
            self.confine()
        self._tried: Tensor | None = None

    def forward(self, final: bool = True) -> Tensor:
        if not final:
            return self.latent
        if self.settled or not self.soft:
            return self.latent.detach()
        kept = self._rules.best(self.latent[0].detach().cpu().numpy())
        return torch.from_numpy(kept)[None].to(self.latent)

    def measure(self, patterns: Tensor, scenes: Tensor) -> Tensor:
        if not self.training:
            return scenes * patterns
        (batch, _, count), device = scenes.shape, scenes.device
        places = torch.arange(count, device=device)
        masks = torch.rand(batch, count, device=device) < patterns
        strange = torch.rand(batch, 1, device=device) < _STRANGE_SHARE
        loose = torch.rand(batch, count, device=device) < patterns.mean()
        shifts = torch.randint(count, (batch, 1), device=device)
        shown = torch.where(strange, loose, masks.gather(1, (places + shifts) % count))
        self._tried = None
        if patterns.requires_grad and (pairs := batch // 4):
            phases = torch.randperm(_SPACING, device=device).repeat(pairs)[:pairs, None]
            tried = self._tried = places % _SPACING == phases
            shown[: 2 * pairs] = torch.cat([masks[:pairs] | tried, masks[:pairs] & ~tried])
        return scenes * shown[:, None]

    def gain(self, errors: Tensor) -> Tensor | float:
        """A term whose slope is that of the log of the mean error, from errors (batch, receivers).

        Each is a share of its window's energy.
        """
        if self._tried is None:
            return 0.0
        pairs = len(self._tried)
        kept, missing = errors.detach()[: 2 * pairs].chunk(2)
        changes = (missing - kept) / ((missing + kept).sum(1).mean() / 2 + 1e-12)
        near = functional.avg_pool1d(changes, _SPACING, 1, _SPACING // 2) * _SPACING
        return (self.latent * near * self._tried).sum() * _SPACING / pairs

    def penalty(self) -> Tensor | float:
        """The paper's (δ₀ − δ)² on the transmittance, and the chance of a gap that is too wide."""
        penalty = (self.latent.mean() - self._rules.keep / self.pixels) ** 2
        if gap := self._rules.max_gap:
            penalty = penalty + (1 - self.latent).unfold(1, gap + 1, 1).prod(2).mean() / 10
        return penalty

    def doubt(self) -> Tensor:
        """How far the chances are from 0 and 1."""
        return (self.latent * (1 - self.latent)).mean()

    @torch.no_grad()
    def confine(self) -> None:
        self.latent.clamp_(self.lowest, self.highest)
