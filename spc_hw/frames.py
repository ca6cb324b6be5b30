"""One full set of readings, and whether it can be trusted."""

from dataclasses import dataclass, field
from enum import StrEnum

from spc_hw.arrays import Floats


class Status(StrEnum):
    GOOD = "good"
    SYNC = "sync"
    OVERRUN = "overrun"
    SATURATED = "saturated"
    NOISY = "noisy"
    NO_SIGNAL = "no-signal"
    OFF_SCALE = "off-scale"


ADVICE = {
    Status.SYNC: "Triggers were lost, extra or uneven. Check the trigger cable and trigger_v.",
    Status.OVERRUN: "Samples were lost. Lower sample_rate_hz, or close other programs.",
    Status.SATURATED: "The signal reached the end of its range. Lower the gain or the light.",
    Status.NOISY: (
        "The estimated error was over max_error. Look for too little light, flicker, an "
        "amplifier that clips, or a detector that is too slow for exposure_us."
    ),
    Status.NO_SIGNAL: (
        "The masks made no difference to the signal. Check the lamp, the lens cap, the "
        "photodiode's cable and that the amplifier is not clipping."
    ),
    Status.OFF_SCALE: (
        "The light was far above white_v or of the opposite sign. Measure white_v again, "
        "calibrate again, or leave both out for automatic exposure."
    ),
}


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """Counted from the start of the run. Bad frames count too."""
    time_s: float
    """When its first mask appeared, on the detector's clock, from arming."""
    status: Status
    readings_v: Floats | None = field(default=None, repr=False)
    """One for each mask: (2M,) for pairs. None if the masks could not be told apart."""
    dark_v: float = 0.0
    """The reading in the gap after the frame, with all mirrors off."""
    noise_v: float = 0.0
    """The spread of a single sample."""
    error: float | None = None
    """The estimated rms error that the rig adds to the picture, as a share of its rms level."""
    measurements: Floats | None = field(default=None, repr=False)
    """(M,), each Σ pattern × scene. None unless the frame is good."""
    truth: Floats | None = field(default=None, repr=False)
    """In the simulator, the scene halfway through the frame."""

    @property
    def good(self) -> bool:
        return self.status is Status.GOOD
