"""The `[simulator]` section of a rig file, and its presets."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from spc_hw.placement import Placement, Region
from spc_hw.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
Preset = Literal["ideal", "typical", "harsh"]

PRESETS: dict[str, dict[str, Any]] = {
    "ideal": {
        "leak": 0,
        "mirror_delay_us": 0,
        "mirror_settle_us": 0,
        "twitch": 0,
        "flicker": 0,
        "drift": 0,
        "bandwidth_hz": 1e9,
        "offset_v": 0,
        "noise_v": 0,
        "shot_noise": False,
        "clock_ppm": 0,
        "adc_bits": 0,
    },
    "typical": {},
    "harsh": {
        "unevenness": 0.4,
        "leak": 0.005,
        "twitch": 0.2,
        "flicker": 0.05,
        "drift": 0.03,
        "bandwidth_hz": 15_000,
        "nonlinearity": 0.03,
        "offset_v": 0.25,
        "noise_v": 0.004,
        "clock_ppm": 100,
        "adc_bits": 12,
    },
}


class Faults(Settings):
    """A number is the chance that a frame has the fault, and a list names the frames that do."""

    lost_trigger: Share | list[NonNegativeInt] = 0
    extra_trigger: Share | list[NonNegativeInt] = 0
    overrun: Share | list[NonNegativeInt] = 0
    unplug: Share | list[NonNegativeInt] = 0
    unplug_dmd: Share | list[NonNegativeInt] = 0
    no_trigger_cable: bool = False
    swapped_channels: bool = False
    stuck_block: Region | None = None


class SimulatorSettings(Settings):
    """The defaults are the `typical` preset. docs/simulator.md explains each key."""

    preset: Preset = "typical"
    calibration: str | None = None
    seed: NonNegativeInt = 0
    realtime: bool = True
    buffer_s: PositiveFloat = 4

    blend: bool = False
    slide_px_per_frame: float = 0
    image: Placement | None = None
    blur_px: float = Field(0, ge=0, le=100)
    shift_px: tuple[float, float] = (0, 0)

    photocurrent_ua: NonNegativeFloat = 25
    unevenness: float = Field(0, ge=0, lt=1)
    flicker: Share = 0.005
    flicker_hz: PositiveFloat = 100
    drift: float = Field(0.005, ge=-0.5, le=0.5)
    warm_up_s: PositiveFloat = 60

    leak: Share = 0.002
    mirror_delay_us: NonNegativeFloat = 4.5
    mirror_settle_us: NonNegativeFloat = 8
    twitch: Share = 0.1

    gain_v_per_a: float = 160_000
    bandwidth_hz: float = Field(50_000, ge=100)
    nonlinearity: float = Field(0, ge=-0.2, le=0.2)
    offset_v: float = 0.005
    noise_v: NonNegativeFloat = 0.0012
    shot_noise: bool = True
    clip_v: PositiveFloat = 10.5
    adc_bits: int = Field(16, ge=0, le=24)
    clock_ppm: float = Field(25, ge=-5000, le=5000)

    faults: Faults = Faults()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, section: object) -> object:
        if isinstance(section, dict):
            return PRESETS.get(str(section.get("preset")), {}) | section
        return section

    @property
    def swing_v(self) -> float:
        """What an all-white scene adds to the output with every mirror on."""
        return self.photocurrent_ua * 1e-6 * self.gain_v_per_a

    @property
    def white_v(self) -> float:
        return self.offset_v + self.swing_v

    def giving(self, white_v: float) -> Self:
        """With the gain at which a white scene gives `white_v`, unless a gain is set."""
        if {"gain_v_per_a", "photocurrent_ua"} & self.model_fields_set:
            return self
        gain = (white_v - self.offset_v) / (self.photocurrent_ua * 1e-6)
        return self.model_copy(update={"gain_v_per_a": gain})
