"""Receiver masks that keep to a survey's rules."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from spc_hw.arrays import Array, Bits, Doubles
from spc_hw.errors import SpcError
from spc_training.seismic.settings import SurveySettings

_USUAL_GAP = 3
"""Mean error alone would give up whole quiet stretches of the spread."""


@dataclass(frozen=True, eq=False)
class Rules:
    keep: int
    forbidden: Bits
    required: Bits
    max_gap: int | None

    @classmethod
    def of(cls, settings: SurveySettings, receivers: int) -> Self:
        keep = settings.keep or round(settings.transmittance * receivers)
        if not 1 <= keep < receivers:
            raise SpcError(
                f"Keep from 1 to {receivers - 1} of the {receivers} receivers, not {keep}."
            )
        forbidden = _listed(settings.forbid, receivers, "--forbid")
        required = _listed(settings.require, receivers, "--require")
        if (both := np.flatnonzero(forbidden & required)).size:
            raise SpcError(f"Receiver {both[0] + 1} is both forbidden and required.")
        if not required.sum() <= keep <= (~forbidden).sum():
            raise SpcError(
                f"{keep} receivers cannot be kept: {required.sum()} are required, and "
                f"{(~forbidden).sum()} are allowed."
            )
        usual = max(_USUAL_GAP, 2 * receivers // keep) if settings.mask == "learned" else receivers
        for gap in [settings.max_gap] if settings.max_gap else range(usual, receivers + usual + 1):
            rules = cls(keep, forbidden, required, gap if gap < receivers else None)
            if rules._solve(np.zeros(receivers)) is not None:
                return rules
        raise SpcError(
            f"No {keep} of the allowed receivers leave gaps of at most {settings.max_gap}. "
            "Raise --max-gap or --transmittance, or forbid fewer."
        )

    def best(self, merits: Array) -> Bits:
        """The mask within the rules whose receivers have the most merit in all."""
        mask = self._solve(merits)
        assert mask is not None
        return mask

    def _solve(self, merits: Array) -> Bits | None:
        from scipy import optimize, sparse

        count = len(merits)
        limits = [optimize.LinearConstraint(np.ones(count), self.keep, self.keep)]
        if gap := self.max_gap:
            each = (sparse.eye_array(count - gap, count, k=step) for step in range(gap + 1))
            runs = sum(each, sparse.csr_array((count - gap, count)))
            limits.append(optimize.LinearConstraint(runs, 1))
        bounds = optimize.Bounds(1.0 * self.required, 1.0 * ~self.forbidden)
        found = optimize.milp(
            -merits, constraints=limits, integrality=np.ones(count, int), bounds=bounds
        )
        return None if found.x is None else found.x > 0.5

    def fixed(self, kind: str, seed: int) -> Bits:
        """The nearest to an `even`, `jittered` or `random` mask that the rules allow."""
        rng, count = np.random.default_rng(seed), len(self.forbidden)
        merits: Doubles = rng.random(count)
        if kind == "even":
            merits[np.linspace(0, count - 1, self.keep).round().astype(int)] += count
        elif kind == "jittered":  # one receiver at random from each of `keep` equal stretches
            edges = np.arange(self.keep + 1) * count // self.keep
            merits[rng.integers(edges[:-1], edges[1:])] += count
        return self.best(merits)


def _listed(text: str, receivers: int, flag: str) -> Bits:
    chosen = np.zeros(receivers, bool)
    for part in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").replace(";", " ").split():
        found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= receivers:
            raise SpcError(
                f"{flag} takes receivers from 1 to {receivers}, as in 3,10-14, not {part!r}."
            )
        chosen[int(found[1]) - 1 : int(found[2] or found[1])] = True
    return chosen
