"""The two voltages at the converter's inputs while the DMD runs, with any faults asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spc_hw.arrays import Doubles
from spc_hw.devices import Samples, Timing
from spc_hw.errors import DeviceError
from spc_hw.sim.electronics import Electronics, Lag
from spc_hw.sim.settings import SimulatorSettings

_TRIGGER_V = 3.3


@dataclass(frozen=True)
class _Pass:
    """One pass through the masks. Times are from its start, and samples from arming."""

    start_s: float
    end: int
    light: Lag
    triggers_s: Doubles
    lost: range
    unplugged_at: float


class Waveform:
    """Renders samples in order, from the first after arming."""

    def __init__(
        self,
        settings: SimulatorSettings,
        electronics: Electronics,
        rate_hz: float,
        timing: Timing,
        masks: int,
        light: Callable[[int], Doubles],
    ) -> None:
        """`light` gives a frame's light for each mask, and lastly with all mirrors off."""
        self._settings, self._electronics, self._timing = settings, electronics, timing
        self._light = light
        self._true_rate_hz = rate_hz * (1 + settings.clock_ppm * 1e-6)
        self._frame_s = timing.frame_s(masks)
        self._starts_s = np.arange(masks) * timing.period_us * 1e-6
        # The detector is armed a little before the DMD starts, and their clocks are unrelated.
        self._lead_s = np.random.default_rng(settings.seed).uniform(1e-3, 2e-3) + 2 / rate_hz
        self.position = 0
        """The number of the next sample."""
        dark = Lag(np.zeros(1), np.zeros(1), 0, electronics.lag_s)
        self._pass = _Pass(0, self._sample(self._lead_s), dark, np.empty(0), range(0), math.inf)

    def _sample(self, time_s: float) -> int:
        return math.ceil(time_s * self._true_rate_hz)

    def render(self, most: int) -> Samples:
        """The next samples: `most` of them, or fewer if a frame ends or a fault comes first."""
        while self.position >= self._pass.end or self.position in self._pass.lost:
            if self.position in self._pass.lost:
                self.position = self._pass.lost.stop
            else:
                since_s = (self.position + 1e-3) / self._true_rate_hz - self._lead_s
                self._pass = self._plan(int(since_s // self._frame_s))
        now, first = self._pass, self.position
        if first >= now.unplugged_at:
            raise DeviceError("detector: the simulated device was unplugged. Plug it in again.")
        next_loss = now.lost.start if now.lost and now.lost.start > first else math.inf
        self.position = int(min(first + most, now.end, next_loss, now.unplugged_at))

        times_s = np.arange(first, self.position) / self._true_rate_hz
        local_s = times_s - now.start_s
        rises = np.searchsorted(local_s, now.triggers_s)
        falls = np.searchsorted(local_s, now.triggers_s + self._timing.pulse_us * 1e-6)
        size = len(times_s) + 1
        pulses = np.bincount(rises, minlength=size) - np.bincount(falls, minlength=size)
        trigger_v = np.float32(_TRIGGER_V) * (pulses[:-1].cumsum() > 0)
        signal_v = self._electronics.signal_v(now.light.at(local_s), times_s)
        return Samples(first, signal_v, trigger_v)

    def _plan(self, frame: int) -> _Pass:
        start_s = self._lead_s + frame * self._frame_s
        faults = self._settings.faults
        rng = np.random.default_rng([self._settings.seed, frame])

        def strikes(fault: float | list[int]) -> bool:
            return frame in fault if isinstance(fault, list) else rng.random() < fault

        triggers_s = self._starts_s
        if strikes(faults.lost_trigger):
            triggers_s = np.delete(triggers_s, rng.integers(len(triggers_s)))
        if strikes(faults.extra_trigger):
            between_s = (self._timing.period_us / 2) * 1e-6
            triggers_s = np.append(triggers_s, rng.choice(self._starts_s) + between_s)
        moment_s = start_s + rng.uniform(0.1, 0.6) * self._starts_s[-1]
        moment = self._sample(moment_s)
        lost = range(moment, max(self._sample(moment_s + 0.3 * self._starts_s[-1]), moment + 1))
        return _Pass(
            start_s,
            self._sample(start_s + self._frame_s),
            self._follow(self._light(frame), start_s),
            triggers_s,
            lost if strikes(faults.overrun) else range(0),
            moment if strikes(faults.unplug) else math.inf,
        )

    def _follow(self, light: Doubles, start_s: float) -> Lag:
        """The detector's response to one pass, with the mirrors' moves from mask to mask."""
        settings, timing = self._settings, self._timing
        levels, dark = light[:-1], light[-1]
        times_s = np.column_stack([self._starts_s, self._starts_s + timing.exposure_us * 1e-6])
        levels = np.column_stack([levels, np.full_like(levels, dark)])
        if timing.exposure_us < timing.period_us:
            times_s, levels = times_s.ravel(), levels.ravel()
        else:
            times_s, levels = np.append(times_s[:, 0], times_s[-1, 1]), light

        # Mirrors in flight pass half their light, and those that stay put twitch.
        in_flight = (levels + np.append(dark, levels[:-1])) / 2 * (1 - settings.twitch)
        leave_s = times_s + settings.mirror_delay_us * 1e-6
        land_s = np.minimum(
            leave_s + settings.mirror_settle_us * 1e-6, np.append(leave_s[1:], math.inf)
        )
        before = self._pass.light.at(np.array([start_s - self._pass.start_s]))[0]
        return Lag(
            np.append(0, np.column_stack([leave_s, land_s])),
            np.append(dark, np.column_stack([in_flight, levels])),
            float(before),
            self._electronics.lag_s,
        )
