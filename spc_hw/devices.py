"""What a driver provides. The rig owns the order of the calls, and each call blocks.

A driver is a subclass of `DmdSettings` or `DetectorSettings` that is registered under the entry
point group `spc_hw.dmds` or `spc_hw.detectors`. Its fields are the keys of its rig file section.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from pydantic import Field, model_validator

from spc_hw.arrays import Array, Shape
from spc_hw.placement import Masks
from spc_hw.settings import Settings

if TYPE_CHECKING:
    from spc_hw.sim.bench import Bench

GAP_PERIODS = 2.5
"""The least dark gap after a frame, in mask periods. Half a period keeps the next frame's
triggers off this frame's grid, so that stray pulses cannot join the two."""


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
    """The width of the trigger pulse that starts each mask."""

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


@dataclass(frozen=True, eq=False)
class Samples:
    """An unbroken run of samples from both channels."""

    first: int
    """Its first sample's number, counted from arming. After an overrun it must jump ahead."""
    signal_v: Array
    trigger_v: Array


class Device(Protocol):
    def describe(self) -> dict[str, Any]:
        """Identity and further settings as read back, as JSON values for the recording."""

    def stop(self) -> None:
        """Stop. Harmless if it has not started."""

    def close(self) -> None:
        """Release the device."""


class Dmd(Device, Protocol):
    @property
    def mirrors(self) -> Shape: ...

    def upload(self, masks: Masks) -> Timing:
        """Store the masks, or refuse them."""

    def start(self) -> None:
        """Show the masks in order from the first, then the dark gap, and repeat until stopped."""


class Detector(Device, Protocol):
    def arm(self) -> Sampling:
        """Begin sampling without a break."""

    def read(self) -> Samples:
        """The samples since the last call. It waits for some, but for 0.1 s or so at most."""


class DriverSettings(Settings):
    driver: str
    simulated: ClassVar[bool] = False
    """Whether the driver needs the simulator's bench."""


class DmdSettings(DriverSettings):
    exposure_us: float = Field(105, gt=0, le=1e7)
    dark_us: float = Field(0, ge=0, le=1e7)

    @abstractmethod
    def open(self, bench: "Bench | None") -> Dmd:
        """Connect: to the real device, or to `bench` if there is one."""


class DetectorSettings(DriverSettings):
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

    @abstractmethod
    def open(self, bench: "Bench | None") -> Detector:
        """Connect: to the real device, or to `bench` if there is one."""
