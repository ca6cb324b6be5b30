"""Samples to readings: find each frame in the trigger line, and average the signal of each mask.

A frame is exactly as many evenly spaced triggers as there are masks, followed by a gap with none.
Anything else in a frame's time slot makes that frame bad. Nothing is padded or guessed, and no
count is carried from frame to frame, so a fault cannot spread to the next. A DMD that can leave no
gap is the exception: see `counting`.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spc_hw.acquisition.counting import TRIGGER_WAIT_S, blanks_agree, no_triggers
from spc_hw.acquisition.edges import EdgeFinder
from spc_hw.arrays import Array, Doubles
from spc_hw.devices import BLANKS, DetectorSettings, Readings, Samples, Sampling, Timing
from spc_hw.errors import DeviceError
from spc_hw.frames import Frame, Status

MOST_FRAME_SAMPLES = 2**27


class Framer:
    """Takes samples in runs of any length and returns frames. Times are kept in samples."""

    def __init__(
        self, masks: int, timing: Timing, sampling: Sampling, settings: DetectorSettings
    ) -> None:
        per_us = sampling.rate_hz * 1e-6
        settle_us = settings.settle_for(timing)
        _check_timing(masks, timing, sampling, settle_us)

        self.in_step_by_itself = timing.gap_us > 0
        self._timing, self._sampling = timing, sampling
        self._masks = masks
        self._settings = settings
        self._rate_hz = sampling.rate_hz
        self._period = timing.period_us * per_us
        self._length = timing.frame_s(masks) * sampling.rate_hz
        self._settle = (settle_us - timing.delay_us) * per_us
        self._window = math.floor((timing.exposure_us - settle_us) * per_us) - 1
        self._jitter = max(1.1, 0.02 * self._period)
        self._steps = np.arange(masks) - (masks - 1) / 2

        self._index = 0
        self._expected: float | None = None
        self._lost_until = -math.inf
        self._restart(0)

    def _restart(self, first: int) -> None:
        self._finder = EdgeFinder(self._settings.trigger_v, self._settings.trigger_edge == "rising")
        self._signal: list[Array] = []
        self._edges: Doubles = np.empty(0)
        self._origin = self._end = self._last_edge = first

    def feed(self, samples: Samples | Readings) -> list[Frame]:
        """The frames that these samples complete, good and bad, in order."""
        assert isinstance(samples, Samples)
        if samples.first != self._end:
            self._restart(samples.first)
            self._lost_until = samples.first + self._period
            if self._expected is None:
                self._expected = 0.0
        edges = self._finder.find(samples)
        self._signal.append(samples.signal_v)
        self._end += len(samples.signal_v)
        self._edges = np.concatenate([self._edges, edges])
        self._watch_for_triggers(edges)

        frames = []
        while frame := self._next_frame():
            frames.append(frame)
            self._index += 1
        if frames and self._expected is not None:
            self._discard(self._expected - self._length / 2 - self._period)
        return frames

    def _watch_for_triggers(self, edges: Doubles) -> None:
        if edges.size:
            self._last_edge = int(edges[-1])
            if self._expected is None:
                self._expected = float(edges[0])
        silent = self._end - self._last_edge
        if silent > TRIGGER_WAIT_S * self._rate_hz + 20 * self._period:
            hint = f", whose pulses must pass trigger_v = {self._settings.trigger_v:g}"
            raise no_triggers(silent / self._rate_hz, self._timing, hint)

    def _discard(self, before: float) -> None:
        spent = min(max(math.floor(before), self._origin), self._end) - self._origin
        self._signal = [self._joined_signal()[spent:]]
        self._origin += spent
        self._edges = self._edges[np.searchsorted(self._edges, before) :]

    def _joined_signal(self) -> Array:
        if len(self._signal) > 1:
            self._signal = [np.concatenate(self._signal)]
        return self._signal[0]

    def _next_frame(self) -> Frame | None:
        expected = self._expected
        if expected is None or self._end < expected + self._length:
            return None
        if grid := self._find_grid(expected):
            start, period = grid
            length = self._length * period / self._period
            if self._end < start + length + 1:
                return None
            self._expected = start + length
            return self._average(start, period, length)
        if self._end < expected + 1.5 * self._length + self._period:
            return None  # it may yet turn up late
        self._expected = expected + self._length
        status = Status.OVERRUN if expected < self._lost_until else Status.SYNC
        return Frame(self._index, expected / self._rate_hz, status)

    def _find_grid(self, expected: float) -> tuple[float, float] | None:
        """The start and period of a whole frame that begins within half a frame of `expected`."""
        for run in self._runs(expected):
            middle = run.mean()
            period = float((run - middle) @ self._steps / (self._steps @ self._steps))
            start = float(middle + self._steps[0] * period)
            even = np.abs(run - middle - self._steps * period).max() <= self._jitter
            held = self._origin <= min(start, start + self._settle)
            if even and held and start < expected + self._length / 2:
                return start, period
        return None

    def _runs(self, expected: float) -> list[Doubles]:
        """Each run of as many edges as there are masks that may be this frame."""
        if not self.in_step_by_itself:
            run = self._edges[np.searchsorted(self._edges, expected - self._period / 2) :]
            on_time = len(run) >= self._masks and run[0] < expected + self._period / 2
            return [run[: self._masks]] if on_time and expected >= self._lost_until else []
        bounds = expected + self._length * np.array([-0.5, 1.5])
        edges = self._edges[slice(*np.searchsorted(self._edges, bounds))]
        gaps = np.diff(edges, append=math.inf)
        gap = self._length - self._masks * self._period
        ends = np.flatnonzero(np.abs(gaps - self._period) > self._jitter)
        counts = np.diff(ends, prepend=-1)
        # Stray pulses in the previous frame's gap may lengthen the run at its front.
        whole = (counts >= self._masks) & (counts <= self._masks + gap / self._period)
        ends = ends[whole & (gaps[ends] > gap + self._period / 2)]
        return [edges[end + 1 - self._masks : end + 1] for end in ends]

    def _average(self, start: float, period: float, length: float) -> Frame:
        starts = np.arange(self._masks) * period
        if self.in_step_by_itself:  # the dark level is read in the last period of the gap
            starts = np.append(starts, length - period)
        starts += start + self._settle - self._origin
        firsts = np.ceil(starts).astype(np.intp)
        signal = self._joined_signal()
        windows = sliding_window_view(signal, self._window)[firsts]
        # The two end samples share one weight, so that every window is centred at the same time
        # after its trigger. Otherwise flicker and lag would turn into noise.
        early = firsts - starts
        spare = (1 - early) * windows[:, 0] + early * windows[:, -1]
        sums = windows.sum(axis=1, dtype=np.float64) - spare
        readings = (sums / (self._window - 1)).astype(np.float32)
        middle = len(readings) // 2  # np.median takes many times as long
        noise_v = 1.48 * float(np.partition(np.abs(windows[:, -1] - readings), middle)[middle])
        time_s = start / self._rate_hz
        if not (self.in_step_by_itself or blanks_agree(readings, self._sampling)):
            return Frame(self._index, time_s, Status.SYNC)
        in_range = self._settings.within_range(windows, self._sampling)
        status = Status.GOOD if in_range else Status.SATURATED
        lit = readings[: -1 if self.in_step_by_itself else -BLANKS]
        return Frame(self._index, time_s, status, lit, float(readings[-1]), noise_v)


def _check_timing(masks: int, timing: Timing, sampling: Sampling, settle_us: float) -> None:
    # The pulse and the rest between pulses must each catch a sample, and the window two.
    shortest_us = min(timing.pulse_us, timing.period_us - timing.pulse_us)
    if sampling.latched:
        shortest_us = timing.period_us / 2
    needed_hz = max(1.25e6 / shortest_us, 3.01e6 / (timing.exposure_us - settle_us))
    if sampling.rate_hz < needed_hz:
        raise DeviceError(
            f"detector: {sampling.rate_hz:g} samples a second are too few for {timing.pulse_us:g} "
            f"µs trigger pulses and an exposure of {timing.exposure_us:g} µs. "
            f"Set sample_rate_hz to at least {math.ceil(needed_hz)}, or lengthen the masks."
        )
    if timing.frame_s(masks) * sampling.rate_hz > MOST_FRAME_SAMPLES:
        raise DeviceError(
            f"detector: a frame would take more than {MOST_FRAME_SAMPLES:,} samples. Lower "
            f"sample_rate_hz to {MOST_FRAME_SAMPLES / timing.frame_s(masks):.0f}, or exposure_us."
        )
