"""What a receiver design can be told. This file does not import torch."""

from typing import Any, Literal

from pydantic import Field

from spc_hw.settings import Settings
from spc_training.settings import TrainingSettings

SHARED = ("prior", "prior_weight", "rho", "epochs", "batch", "seed", "accelerator", "precision")
"""The settings of `spc train` that mean the same here."""


class SurveySettings(Settings):
    """Each is a flag of `spc seismic design`. docs/seismic.md explains them."""

    transmittance: float = Field(0.6, gt=0, lt=1, description="The share of receivers to keep.")
    keep: int | None = Field(None, gt=0, description="Their number, in place of that share.")
    forbid: str = Field("", description="Receivers that cannot be used, as in 3,10-14, from 1.")
    require: str = Field("", description="Receivers that must be kept, likewise.")
    max_gap: int | None = Field(
        None,
        gt=0,
        description="The most missing receivers in a row. [default: 3, or what the rest allows]",
    )
    mask: Literal["learned", "even", "jittered", "random"] = Field(
        "learned", description="learned, or a fixed one: even, jittered or random."
    )
    recipe: Literal["default", "paper"] = Field("default", description="default or paper.")
    prior_mean: float = Field(0.5, description="For amplitudes scaled to [0, 1].")
    prior_spread: float = Field(1.6, gt=0, description="σ or b, likewise.")
    minutes: float | None = Field(None, gt=0, description="Time to train for. [default: 5]")

    def training(self, shared: TrainingSettings | None = None) -> TrainingSettings:
        own: dict[str, Any] = self.model_dump(include=set(TrainingSettings.model_fields))
        return (shared or TrainingSettings()).model_copy(update=own | {"noise": 0})
