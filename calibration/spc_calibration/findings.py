"""What can be wrong with a rig, and what to do about it."""

from dataclasses import dataclass

from spc_hw.errors import DeviceError

CURES = {
    "no-trigger": "Check the cable from the DMD's trigger output, and detector.trigger_v.",
    "unsteady-trigger": "Check the trigger cable's ground and shielding, and detector.trigger_v.",
    "swapped-channels": "Swap the two cables, or signal_channel and trigger_channel.",
    "no-light": "Check the lamp, the lens cap, the photodiode's power and its cable.",
    "saturation": "Lower the gain or the light, or widen detector.range_v.",
    "weak-signal": "Add light, raise the gain, narrow range_v or lengthen dmd.exposure_us.",
    "slow-detector": "Lower the gain, or lengthen exposure_us and settle_us, or use --calibration.",
    "flicker": "Use a lamp that runs on direct current and darken the room, or use --calibration.",
    "non-linear": "Lower the gain or the light, or use --calibration.",
    "outside-lit-region": "Set placement.region to the lit region, which spc calibrate finds.",
    "stuck-mirrors": "If the white card filled the view, switch the DMD off and on again.",
}


@dataclass(frozen=True)
class Finding:
    kind: str
    """A key of `CURES`."""
    seen: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.seen} {CURES[self.kind]}"


class Fault(DeviceError):
    """A finding that leaves nothing more to measure."""

    def __init__(self, kind: str, seen: str) -> None:
        self.finding = Finding(kind, seen)
        super().__init__(str(self.finding))
