"""Acquisition from a screen: show a mask, wait for its light, average, and show the next.

There is no trigger. Time is kept in the detector's samples, so the measured delay includes
whatever the detector and its link add.
"""

import math
import time
from collections.abc import Generator
from dataclasses import asdict
from itertools import count
from typing import Any

import numpy as np

from spc_hw.acquisition.triggered import Measure, Stream
from spc_hw.arrays import Array, Bits
from spc_hw.cleanup import stopping
from spc_hw.devices import READ_S, Detector, DetectorSettings, Samples, Sampling, Screen
from spc_hw.errors import DeviceError
from spc_hw.frames import Frame, Status
from spc_hw.placement import Masks
from spc_hw.progress import console
from spc_hw.sim.bench import Bench, in_real_time

_STEP_REFRESHES = 36
_STEPS = 4
_SPARE_REFRESHES = 2  # the delay varies from picture to picture


class Stepped:
    def __init__(
        self,
        screen: Screen,
        detector: Detector,
        masks: Masks,
        settings: DetectorSettings,
        exposure_us: float,
        bench: Bench | None,
    ) -> None:
        self._screen, self._detector, self._settings = screen, detector, settings
        self._masks, self._bench = masks, bench
        self._black = np.zeros(screen.mirrors, np.bool_)
        with stopping(screen.stop, detector.stop):
            self.sampling = self._arm()
            # A projector's white is not steady light, so everything lasts whole refreshes.
            self._refresh = self.sampling.rate_hz / screen.refresh_hz
            if self._refresh < 4:
                raise DeviceError(
                    f"detector: set sample_rate_hz to {4 * screen.refresh_hz:g} or more."
                )
            self._exposure = max(math.ceil(exposure_us * 1e-6 * screen.refresh_hz - 0.01), 1)
            self._delay = self._measure_delay()
        self._wait = (
            self._delay + _SPARE_REFRESHES + (settings.settle_us or 0) * 1e-6 * screen.refresh_hz
        )
        self.frame_s = (len(masks) + 1) * (self._wait + self._exposure + 1) / screen.refresh_hz
        console.print(
            f"The screen's delay is {1e3 * self._delay / screen.refresh_hz:.0f} ms. "
            f"Each frame takes about {self.frame_s:.0f} s, so keep the scene still."
        )

    def describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What was read back from the screen and from the detector."""
        refresh_us = 1e6 / self._screen.refresh_hz
        timing = {"exposure_us": self._exposure * refresh_us, "delay_us": self._delay * refresh_us}
        return timing, asdict(self.sampling)

    def _arm(self) -> Sampling:
        sampling = self._detector.arm(None)
        self._position, self._read_at, self._behind, self._whole = 0, time.monotonic(), False, True
        return sampling

    def _read(self) -> Array:
        asked_at = time.monotonic()
        run = self._detector.read()
        assert isinstance(run, Samples)
        self._read_at = time.monotonic()
        # Samples that come much faster than they were taken had been waiting.
        self._behind = self._read_at - asked_at < 0.5 * len(run.signal_v) / self.sampling.rate_hz
        self._whole &= run.first == self._position
        self._position = run.first + len(run.signal_v)
        return run.signal_v

    def _watch(self, plane: Bits, refreshes: float) -> Array | None:
        """Show `plane`, and return the signal from then on. None if samples were lost."""
        real_time = in_real_time(self._bench)
        self._behind |= time.monotonic() - self._read_at > READ_S
        while real_time and self._behind:
            self._read()
        self._screen.show(plane)
        skip = real_time * round((time.monotonic() - self._read_at) * self.sampling.rate_hz)
        end = skip + round(refreshes * self._refresh)
        self._whole = True
        runs = [self._read()]
        while sum(map(len, runs)) < end:
            runs.append(self._read())
        return np.concatenate(runs)[skip:end] if self._whole else None

    def _measure_delay(self) -> int:
        """The most refreshes that a step between black and white takes to arrive in full."""
        self._watch(self._black, _STEP_REFRESHES)
        delays = []
        for step in range(_STEPS):
            signal_v = self._watch(self._black if step % 2 else ~self._black, _STEP_REFRESHES)
            if signal_v is None:
                raise DeviceError("detector: it lost samples. Lower sample_rate_hz.")
            means_v = np.array([part.mean() for part in np.array_split(signal_v, _STEP_REFRESHES)])
            end_v = means_v[-_STEP_REFRESHES // 3 :]
            errors_v = np.abs(means_v - end_v.mean())
            if errors_v[0] <= 10 * end_v.std() + 1e-4:
                raise DeviceError(
                    "detector: no steady change between a black and a white screen within "
                    f"{_STEP_REFRESHES / self._screen.refresh_hz:.1f} s. Check dmd.display, that "
                    "the photodiode sees the scene, and the room's light."
                )
            delays.append(
                np.flatnonzero(errors_v > max(0.02 * errors_v[0], 5 * end_v.std()))[-1] + 1
            )
        return int(max(delays))

    def stream(self, measure: Measure) -> Stream:
        with stopping(self._screen.stop, self._detector.stop):
            self._arm()
            for index in count():
                if self._bench:
                    self._bench.first_frame = index
                yield [measure((yield from self._frame(index)))]

    def _frame(self, index: int) -> Generator[list[Frame], None, Frame]:
        time_s = self._position / self.sampling.rate_hz
        readings_v, in_range = [], True
        for number in range(len(self._masks) + 1):
            plane = self._masks.plane(number) if number < len(self._masks) else self._black
            signal_v = self._watch(plane, self._wait + self._exposure)
            if signal_v is None:
                return Frame(index, time_s, Status.OVERRUN)
            window_v = signal_v[-round(self._exposure * self._refresh) :]
            readings_v.append(float(window_v.mean(dtype=np.float64)))
            in_range &= self._settings.within_range(window_v, self.sampling)
            yield []
        status = Status.GOOD if in_range else Status.SATURATED
        return Frame(index, time_s, status, np.array(readings_v[:-1], np.float32), readings_v[-1])
