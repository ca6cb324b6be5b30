"""What a driver provides. The rig owns the order of the calls, and each call blocks.

A driver is a subclass of `DmdSettings` or `DetectorSettings` that is registered under the entry
point group `spc_hw.dmds` or `spc_hw.detectors`. Its fields are the keys of its rig file section.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Literal,
    Protocol,
    Self,
    TypeVar,
    runtime_checkable,
)

from pydantic import Field, model_validator

from spc_hw.arrays import Array, Bits, Shape
from spc_hw.errors import DeviceError
from spc_hw.placement import MaskMode, Masks
from spc_hw.settings import Settings

if TYPE_CHECKING:
    from spc_hw.sim.bench import Bench

GAP_PERIODS = 2.5
"""The least dark gap after a frame, in mask periods. Half a period keeps the next frame's
triggers off this frame's grid, so that stray pulses cannot join the two."""
BLANKS = 2
"""How many all-off masks end a frame where there can be no gap."""
READ_S = 0.02
"""About how much signal a detector should return at a time."""
_SHORTEST_SETTLE_US = 25.0  # 13 µs for the mirrors, and the rest for a detector of 50 kHz or more


@dataclass(frozen=True)
class Timing:
    """The timing that a DMD really uses."""

    exposure_us: float
    """How long each mask is on the mirrors."""
    period_us: float
    """From one trigger to the next."""
    gap_us: float
    """After the last mask's period: all mirrors off, and no trigger. It marks the frame's end."""
    pulse_us: float
    """The width of each mask's trigger pulse."""
    delay_us: float = 0.0
    """From a mask's appearing to its trigger."""

    def frame_s(self, masks: int) -> float:
        return (masks * self.period_us + self.gap_us) * 1e-6


@dataclass(frozen=True)
class Sampling:
    """How a detector really samples."""

    rate_hz: float
    """Per channel."""
    low_v: float
    """The lowest value that the converter can report. A sample there is saturated."""
    high_v: float
    clocked: bool = False
    """Whether it gives `Readings`, one for each trigger, and not `Samples`."""
    latched: bool = False
    """Whether it catches trigger pulses that fall between two samples."""


@dataclass(frozen=True, eq=False)
class Samples:
    """An unbroken run of samples from both channels."""

    first: int
    """Its first sample's number, counted from arming. After an overrun it must jump ahead."""
    signal_v: Array
    trigger_v: Array


class Mark(IntEnum):
    TRIGGER = 0
    GAP = 1
    """Taken with no trigger, in the gap after a frame."""
    IRREGULAR = 2
    """Its trigger was out of step."""


@dataclass(frozen=True, eq=False)
class Readings:
    """An unbroken run from a detector that the triggers clock, with a `Mark` for each."""

    first: int
    signal_v: Array
    marks: Array


class Device(Protocol):
    def describe(self) -> dict[str, Any]:
        """Identity and further settings as read back, as JSON values for the recording."""

    def stop(self) -> None:
        """Stop. Harmless if it has not started."""

    def close(self) -> None:
        """Release the device."""


class Dmd(Device, Protocol):
    """A modulator that keeps its own time and gives a trigger for each mask."""

    mirrors: Shape
    capacity: int
    """How many masks it holds."""
    has_gap: bool
    """Whether it can leave a gap between frames."""

    def upload_s(self, masks: Masks) -> float:
        """About how long `upload` will take."""

    def upload(self, masks: Masks, gap: bool) -> Timing:
        """Store the masks in place of any others, or refuse the settings."""

    def start(self) -> None:
        """Show the masks in order from the first, then any gap, and repeat until stopped."""


@runtime_checkable
class Screen(Device, Protocol):
    """A slow modulator that shows one mask at a time, after an unknown delay, with no trigger."""

    mirrors: Shape
    refresh_hz: float

    def show(self, plane: Bits) -> None:
        """Return once the picture has been handed to the display."""


class Detector(Device, Protocol):
    def arm(self, timing: Timing | None) -> Sampling:
        """Begin sampling without a break, or refuse. There is no `timing` with a screen."""

    def read(self) -> Samples | Readings:
        """What has come since the last call. It waits for some, but for 0.1 s or so at most."""


Opened = TypeVar("Opened")


class DriverSettings(Settings, Generic[Opened]):
    driver: str
    simulated: ClassVar[bool] = False
    """Whether there is no real device, so that the driver is always emulated."""

    @classmethod
    def find(cls) -> list[str]:
        """One line for each attached device that this driver may suit."""
        return []

    def open(self) -> Opened:
        """Connect to the real device."""
        raise NotImplementedError

    def emulate(self, bench: "Bench") -> Opened:
        """Connect to a stand-in that sits on the simulator's bench."""
        raise DeviceError(f"The {self.driver} driver has no emulator. Run it without --emulate.")


class DmdSettings(DriverSettings[Dmd | Screen]):
    exposure_us: float = Field(105, gt=0, le=1e7)
    masks: MaskMode = "pairs"
    width: int | None = Field(None, gt=0, le=16384)
    height: int | None = Field(None, gt=0, le=16384)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        return self

    @property
    def stated_mirrors(self) -> Shape | None:
        """The size of the mirror array, if the settings alone give it."""
        return (self.height, self.width) if self.height and self.width else None


class TriggeredDmdSettings(DmdSettings):
    dark_us: float = Field(0, ge=0, le=1e7)
    trigger_delay_us: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_delay(self) -> Self:
        if self.trigger_delay_us >= self.exposure_us:
            raise ValueError("trigger_delay_us must be less than exposure_us")
        return self


class DetectorSettings(DriverSettings[Detector]):
    sample_rate_hz: float = Field(500_000, gt=0, le=1e8)
    white_v: float | Literal["auto"] = "auto"
    saturation_v: tuple[float, float] | None = None
    settle_us: float | None = Field(None, ge=0)
    trigger_v: float = Field(1.2, gt=0)
    trigger_edge: Literal["rising", "falling"] = "rising"
    max_error: float = Field(0.1, gt=0)

    @model_validator(mode="after")
    def _check_saturation(self) -> Self:
        if self.saturation_v and self.saturation_v[0] >= self.saturation_v[1]:
            raise ValueError("saturation_v must be [lowest, highest]")
        return self

    @property
    def sees_gap(self) -> bool:
        """Whether the detector can tell the gap between frames, and read the dark level in it."""
        return True

    def settle_for(self, timing: Timing) -> float:
        """How many µs of each exposure to leave out."""
        default_us = max(_SHORTEST_SETTLE_US, 0.2 * timing.exposure_us)
        settle_us = default_us if self.settle_us is None else self.settle_us
        if settle_us >= timing.exposure_us:
            raise DeviceError(
                f"detector: a settling time of {settle_us:g} µs leaves nothing of an exposure of "
                f"{timing.exposure_us:g} µs. Set dmd.exposure_us to {2 * settle_us:g} or more, or "
                "lower detector.settle_us."
            )
        return settle_us

    def limits_v(self, sampling: Sampling) -> tuple[float, float]:
        """Where the signal saturates."""
        low_v, high_v = self.saturation_v or (sampling.low_v, sampling.high_v)
        return max(low_v, sampling.low_v), min(high_v, sampling.high_v)

    def within_range(self, signal_v: Array, sampling: Sampling) -> bool:
        """Whether no sample is saturated."""
        low_v, high_v = self.limits_v(sampling)
        return bool(low_v < signal_v.min() and signal_v.max() < high_v)
