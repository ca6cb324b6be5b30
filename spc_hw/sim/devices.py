"""The `sim` drivers: a DMD and a detector that sit directly on the bench."""

from typing import Any, ClassVar

from pydantic import Field, PositiveFloat

from spc_hw.devices import (
    GAP_PERIODS,
    DetectorSettings,
    DmdSettings,
    Samples,
    Sampling,
    Timing,
)
from spc_hw.placement import Masks
from spc_hw.sim.bench import Bench

_PULSE_US = 20.0


class SimDmdSettings(DmdSettings):
    simulated: ClassVar[bool] = True
    width: int = Field(1920, gt=0, le=16384)
    height: int = Field(1080, gt=0, le=16384)

    def open(self, bench: Bench | None) -> "SimDmd":
        assert bench is not None
        return SimDmd(self, bench)


class SimDmd:
    def __init__(self, settings: SimDmdSettings, bench: Bench) -> None:
        self._settings, self._bench = settings, bench
        self.mirrors = (settings.height, settings.width)

    def upload(self, masks: Masks) -> Timing:
        period_us = self._settings.exposure_us + self._settings.dark_us
        pulse_us = min(_PULSE_US, period_us / 3)
        timing = Timing(self._settings.exposure_us, period_us, GAP_PERIODS * period_us, pulse_us)
        self._bench.load(masks, timing)
        return timing

    def start(self) -> None:
        self._bench.running = True

    def stop(self) -> None:
        self._bench.running = False

    def close(self) -> None:
        self.stop()

    def describe(self) -> dict[str, Any]:
        return {"name": "simulated DMD"}


class SimDetectorSettings(DetectorSettings):
    simulated: ClassVar[bool] = True
    range_v: PositiveFloat = 10

    def open(self, bench: Bench | None) -> "SimDetector":
        assert bench is not None
        return SimDetector(self, bench)


class SimDetector:
    def __init__(self, settings: SimDetectorSettings, bench: Bench) -> None:
        self._settings, self._bench = settings, bench

    def arm(self) -> Sampling:
        return self._bench.arm(self._settings.sample_rate_hz, self._settings.range_v)

    def read(self) -> Samples:
        return self._bench.read()

    def stop(self) -> None:
        """Samples are made only on demand, so there is nothing to stop."""

    def close(self) -> None:
        """There is nothing to release."""

    def describe(self) -> dict[str, Any]:
        return {"name": "simulated photodiode and converter"}
