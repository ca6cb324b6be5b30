"""Showing test masks on an open rig, and reading what the detector makes of them."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from spc_calibration.findings import Fault
from spc_hw.acquisition.counting import NoTriggerError
from spc_hw.acquisition.triggered import Triggered
from spc_hw.arrays import Array, Bits, Doubles
from spc_hw.calibration import Setup
from spc_hw.cleanup import stopping
from spc_hw.devices import BLANKS, Samples, Screen
from spc_hw.errors import DeviceError
from spc_hw.frames import Frame, Status
from spc_hw.placement import Masks, Region
from spc_hw.rig import Rig

RUN = 256
"""The most masks that a test shows from one upload."""
_MOST_BAD_FRAMES = 5


@dataclass(frozen=True)
class Take:
    """Several frames of the same masks."""

    readings_v: Doubles
    """(frames, masks)"""
    dark_v: float
    times_s: Doubles
    """When each of the readings began."""

    @property
    def light_v(self) -> Doubles:
        return self.readings_v - self.dark_v


class Probe:
    """It tests the area of the mirrors that the rig's own patterns cover."""

    def __init__(self, rig: Rig) -> None:
        self.setup = Setup.of(rig.describe(), rig.patterns.shape)
        assert isinstance(rig.acquisition, Triggered)
        assert not isinstance(rig.dmd, Screen)
        if rig.dmd.capacity < RUN + BLANKS:
            raise DeviceError(f"dmd: the tests need room for {RUN + BLANKS} masks.")
        self._rig, self._dmd, self._area = rig, rig.dmd, rig.area
        self.timing, self.sampling = rig.acquisition.timing, rig.acquisition.sampling
        self.settings = rig.settings
        self.sync_faults: Counter[bool] = Counter()
        """How many frames had a trigger fault, and how many had none."""

    def bands(self, on: Bits) -> Masks:
        """The area as side-by-side bands, each switched by one column of `on` (masks, bands)."""
        rows, columns = self._area.cells.shape[1:]
        across = on[:, np.arange(columns) * on.shape[1] // columns]
        return replace(self._area, cells=across[:, None].repeat(rows, axis=1))

    def flashes(self, lit: int, dark: int) -> Masks:
        """The whole area on for some masks, and then off."""
        return self.bands((np.arange(lit + dark) < lit)[:, None])

    def grid(self, region: Region, side: int) -> Masks:
        """One all-on mask of square cells in the middle of `region`, at most `side` across."""
        size = max(region.width, region.height) // side or 1
        size = min(size, region.width, region.height)
        rows, columns = (min(length // size, side) for length in (region.height, region.width))
        top = region.top + (region.height - rows * size) // 2
        left = region.left + (region.width - columns * size) // 2
        return Masks(np.ones((1, rows, columns), np.bool_), size, top, left, self.setup.mirrors)

    @property
    def whole_dmd(self) -> Region:
        return Region.whole(self.setup.mirrors)

    def take(self, masks: Masks, seconds: float) -> Take:
        """At least two frames, on one unbroken clock."""
        self._rig.upload(masks)
        try:
            frames = self._good_frames(max(math.ceil(seconds / self._rig.acquisition.frame_s), 2))
        except NoTriggerError as error:
            raise Fault("no-trigger", "No trigger came while the DMD ran.") from error
        steps_s = np.arange(len(masks)) * self.timing.period_us * 1e-6
        return Take(
            np.array([frame.readings_v for frame in frames], np.float64),
            float(np.mean([frame.dark_v for frame in frames])),
            np.array([frame.time_s for frame in frames])[:, None] + steps_s,
        )

    def _good_frames(self, count: int) -> list[Frame]:
        good: list[Frame] = []
        restarts = self.sampling.clocked or not self.timing.gap_us
        with closing(self._rig.frames(count * _MOST_BAD_FRAMES, raw=True)) as frames:
            for frame in frames:
                self.sync_faults[frame.status is Status.SYNC] += 1
                if frame.status is Status.SATURATED:
                    assert frame.readings_v is not None
                    span = f"{frame.readings_v.min():.3g} to {frame.readings_v.max():.3g} V"
                    raise Fault("saturation", f"The signal ran from {span}, and hit a limit.")
                if frame.good:
                    good.append(frame)
                elif restarts:
                    good.clear()
                if len(good) == count:
                    return good
        if frame.status is Status.OVERRUN:
            raise DeviceError("detector: it keeps losing samples. Lower sample_rate_hz.")
        raise Fault("unsteady-trigger", "Most frames had lost, extra or uneven triggers.")

    def trace(self, masks: Masks, seconds: float) -> tuple[Samples, int]:
        """Both channels from the first mask on, for 4 frames or more, and a frame's triggers."""
        rig = self._rig
        rig.upload(masks)
        wanted = max(seconds, 4 * rig.acquisition.frame_s) * self.sampling.rate_hz
        signal_v: list[Array] = []
        trigger_v: list[Array] = []
        taken = 0
        with stopping(rig.dmd.stop, rig.detector.stop):
            rig.detector.arm(self.timing)
            self._dmd.start()
            while taken < wanted:
                run = rig.detector.read()
                assert isinstance(run, Samples)
                if run.first != taken:
                    raise DeviceError("detector: it lost samples. Lower sample_rate_hz.")
                signal_v.append(run.signal_v)
                trigger_v.append(run.trigger_v)
                taken += len(run.signal_v)
        triggers = len(masks) + (0 if self.timing.gap_us else BLANKS)
        return Samples(0, np.concatenate(signal_v), np.concatenate(trigger_v)), triggers
