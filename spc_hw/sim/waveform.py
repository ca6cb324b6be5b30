"""The two voltages at the converter's inputs, with any faults that are asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from spc_hw.arrays import Doubles
from spc_hw.devices import Samples, Timing
from spc_hw.errors import DeviceError
from spc_hw.sim.electronics import Electronics, Lag
from spc_hw.sim.settings import SimulatorSettings

TRIGGER_V = 3.3


@dataclass(frozen=True)
class Loop:
    """A DMD that repeats its masks."""

    timing: Timing
    masks: int
    first_frame: int
    light: Callable[[int], Doubles]
    """A frame's light for each mask, and lastly with all mirrors off."""


@dataclass(frozen=True)
class _Stretch:
    """One pass through the masks, or a time of steady light. Times are from its start."""

    start_s: float
    end: float
    light: Lag
    triggers_s: Doubles = field(default_factory=lambda: np.empty(0))
    pulse_s: float = 0.0
    lost: range = range(0)
    unplugged_at: float = math.inf


class Waveform:
    """Renders samples in order, from the first after arming. It begins in the dark."""

    def __init__(
        self, settings: SimulatorSettings, electronics: Electronics, rate_hz: float
    ) -> None:
        self._settings, self._electronics = settings, electronics
        self._true_rate_hz = rate_hz * (1 + settings.clock_ppm * 1e-6)
        self.position = 0
        """The number of the next sample."""
        self.dmd_unplugged = False
        self._loop: Loop | None = None
        self._loop_start_s = 0.0
        self._stretch = _Stretch(0, math.inf, Lag(np.zeros(1), np.zeros(1), 0, electronics.lag_s))

    def start(self, loop: Loop) -> None:
        # The DMD starts a little after it is told to, at no particular moment of the sample clock.
        lead_s = np.random.default_rng(self._settings.seed).uniform(1e-3, 2e-3)
        self.hold(0, 0)
        self._loop = loop
        self._loop_start_s = (self.position + 2) / self._true_rate_hz + lead_s
        now = self._stretch
        self._stretch = _Stretch(now.start_s, self._sample(self._loop_start_s), now.light)

    def hold(self, light: float, after_s: float) -> None:
        """End any loop, and change to steady light after a delay."""
        start_s = self.position / self._true_rate_hz
        before = self._output(start_s)
        lag = Lag(
            np.array([0, after_s]), np.array([before, light]), before, self._electronics.lag_s
        )
        self._loop, self._stretch = None, _Stretch(start_s, math.inf, lag)

    def _sample(self, time_s: float) -> int:
        return math.ceil(time_s * self._true_rate_hz)

    def _output(self, time_s: float) -> float:
        return float(self._stretch.light.at(np.array([time_s - self._stretch.start_s]))[0])

    def render(self, most: int) -> Samples:
        """The next samples: `most` of them, or fewer if a frame ends or a fault comes first."""
        while self.position >= self._stretch.end or self.position in self._stretch.lost:
            if self.position in self._stretch.lost:
                self.position = self._stretch.lost.stop
            else:
                self._begin_pass()
        now, first = self._stretch, self.position
        if first >= now.unplugged_at:
            raise DeviceError("detector: the simulated device was unplugged. Plug it in again.")
        next_loss = now.lost.start if now.lost and now.lost.start > first else math.inf
        self.position = int(min(first + most, now.end, next_loss, now.unplugged_at))

        times_s = np.arange(first, self.position) / self._true_rate_hz
        local_s = times_s - now.start_s
        rises = np.searchsorted(local_s, now.triggers_s)
        falls = np.searchsorted(local_s, now.triggers_s + now.pulse_s)
        size = len(times_s) + 1
        pulses = np.bincount(rises, minlength=size) - np.bincount(falls, minlength=size)
        trigger_v = np.float32(TRIGGER_V) * (pulses[:-1].cumsum() > 0)
        signal_v = self._electronics.signal_v(now.light.at(local_s), times_s)
        if self._settings.faults.swapped_channels:
            return Samples(first, trigger_v, signal_v)
        return Samples(first, signal_v, trigger_v)

    def _begin_pass(self) -> None:
        loop, faults = self._loop, self._settings.faults
        assert loop is not None
        frame_s = loop.timing.frame_s(loop.masks)
        passes = int(((self.position + 1e-3) / self._true_rate_hz - self._loop_start_s) // frame_s)
        frame, start_s = loop.first_frame + passes, self._loop_start_s + passes * frame_s
        rng = np.random.default_rng([self._settings.seed, frame])

        def strikes(fault: float | list[int]) -> bool:
            return frame in fault if isinstance(fault, list) else rng.random() < fault

        if strikes(faults.unplug_dmd):
            self.dmd_unplugged = True
            self.hold(0, 0)
            return
        period_s = loop.timing.period_us * 1e-6
        starts_s = np.arange(loop.masks, dtype=np.float64) * period_s
        triggers_s = starts_s + loop.timing.delay_us * 1e-6
        if strikes(faults.extra_trigger):
            triggers_s = np.append(triggers_s, rng.choice(triggers_s[:-1]) + 0.7 * period_s)
        if strikes(faults.lost_trigger):
            triggers_s = np.delete(triggers_s, rng.integers(loop.masks))
        moment_s = start_s + rng.uniform(0.1, 0.6) * starts_s[-1]
        moment = self._sample(moment_s)
        lost = range(moment, max(self._sample(moment_s + 0.3 * starts_s[-1]), moment + 1))
        self._stretch = _Stretch(
            start_s,
            self._sample(start_s + frame_s),
            self._follow(loop.light(frame), starts_s, loop.timing, self._output(start_s)),
            triggers_s[: 0 if faults.no_trigger_cable else None],
            loop.timing.pulse_us * 1e-6,
            lost if strikes(faults.overrun) else range(0),
            moment if strikes(faults.unplug) else math.inf,
        )

    def _follow(self, light: Doubles, starts_s: Doubles, timing: Timing, before: float) -> Lag:
        """The detector's response to one pass, with the mirrors' moves from mask to mask."""
        settings = self._settings
        levels, dark = light[:-1], light[-1]
        ends_s = starts_s + timing.exposure_us * 1e-6
        if timing.exposure_us < timing.period_us:
            times_s = np.column_stack([starts_s, ends_s]).ravel()
            levels = np.column_stack([levels, np.full_like(levels, dark)]).ravel()
        else:
            times_s, levels = np.append(starts_s, ends_s[-1]), light

        # Mirrors in flight pass half their light, and those that stay put twitch.
        in_flight = (levels + np.append(dark, levels[:-1])) / 2 * (1 - settings.twitch)
        leave_s = times_s + settings.mirror_delay_us * 1e-6
        land_s = np.minimum(
            leave_s + settings.mirror_settle_us * 1e-6, np.append(leave_s[1:], math.inf)
        )
        return Lag(
            np.append(0, np.column_stack([leave_s, land_s])),
            np.append(dark, np.column_stack([in_flight, levels])),
            before,
            self._electronics.lag_s,
        )
