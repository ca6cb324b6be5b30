"""The `sim` drivers: a DMD and a detector that sit directly on the bench."""

from typing import Any, ClassVar

from pydantic import PositiveFloat

from spc_hw.arrays import Shape
from spc_hw.cells import LazyCells
from spc_hw.devices import (
    GAP_PERIODS,
    DetectorSettings,
    Samples,
    Sampling,
    Timing,
    TriggeredDmdSettings,
)
from spc_hw.placement import Masks
from spc_hw.sim.bench import Bench

_PULSE_US = 20.0
_MASKS_AT_ONCE = 512


class SimDmdSettings(TriggeredDmdSettings):
    simulated: ClassVar[bool] = True

    @property
    def stated_mirrors(self) -> Shape:
        return super().stated_mirrors or (1080, 1920)

    def emulate(self, bench: Bench) -> "SimDmd":
        return SimDmd(self, bench)


class SimDmd:
    capacity = 2**31
    has_gap = True

    def __init__(self, settings: SimDmdSettings, bench: Bench) -> None:
        self._settings, self._bench = settings, bench
        self.mirrors = settings.stated_mirrors

    def upload_s(self, masks: Masks) -> float:
        return 0.0

    def upload(self, masks: Masks, gap: bool) -> Timing:
        settings = self._settings
        period_us = settings.exposure_us + settings.dark_us
        timing = Timing(
            settings.exposure_us,
            period_us,
            gap_us=GAP_PERIODS * period_us * gap,
            pulse_us=min(_PULSE_US, period_us / 4),
            delay_us=settings.trigger_delay_us,
        )
        if isinstance(masks.cells, LazyCells):
            self._bench.load(masks, timing)
        else:
            self._bench.load([part.mosaic() for part in masks.split(_MASKS_AT_ONCE, 0)], timing)
        return timing

    def start(self) -> None:
        self._bench.start()

    def stop(self) -> None:
        self._bench.stop()

    def close(self) -> None:
        """There is nothing to release."""

    def describe(self) -> dict[str, Any]:
        return {"name": "simulated DMD"}


class SimDetectorSettings(DetectorSettings):
    simulated: ClassVar[bool] = True
    range_v: PositiveFloat = 10

    def emulate(self, bench: Bench) -> "SimDetector":
        return SimDetector(self, bench)


class SimDetector:
    def __init__(self, settings: SimDetectorSettings, bench: Bench) -> None:
        self._settings, self._bench = settings, bench

    def arm(self, timing: Timing | None) -> Sampling:
        range_v = self._settings.range_v
        return self._bench.arm(self._settings.sample_rate_hz, -range_v, range_v)

    def read(self) -> Samples:
        return self._bench.read()

    def stop(self) -> None:
        """Samples are made only on demand, so there is nothing to stop."""

    def close(self) -> None:
        """There is nothing to release."""

    def describe(self) -> dict[str, Any]:
        return {"name": "simulated photodiode and converter"}
