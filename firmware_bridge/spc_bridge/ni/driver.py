"""The `ni` driver."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from spc_hw.cleanup import stopping
from spc_hw.devices import READ_S, DetectorSettings, Readings, Samples, Sampling, Timing
from spc_hw.errors import DeviceError, require_extra
from spc_hw.sim.bench import Bench

_BUFFER_S = 4
_TRIGGER_RANGE_V = 5
_USABLE_RANGE = 0.999  # the last codes lie just inside the nominal range
_OVERRUNS = (-200279, -200361, -200010, -200019)
_TIMED_OUT = -200284
_GONE = "Check its USB cable and power, and that NI MAX sees it."
_NO_CLOCK = "This device may have no external sample clock: leave out detector.clock_terminal."
_ADVICE = {
    -200220: "Set detector.device to a name that spc devices lists.",
    -200170: "Check detector.signal_channel and detector.trigger_channel.",
    -200077: "Check detector.wiring, detector.range_v and any detector.clock_terminal.",
    -200452: _NO_CLOCK,
    -89120: _NO_CLOCK,
    -89136: _NO_CLOCK,
    -50103: "Close NI MAX's test panel and any other program that uses it.",
}


class NiSettings(DetectorSettings):
    device: str = "Dev1"
    signal_channel: str = "ai0"
    trigger_channel: str = "ai1"
    clock_terminal: str | None = None
    wiring: Literal["RSE", "NRSE", "DIFF", "PSEUDO_DIFF"] = "RSE"
    range_v: PositiveFloat = 10

    @property
    def sees_gap(self) -> bool:
        return self.clock_terminal is None

    @classmethod
    def find(cls) -> list[str]:
        require_extra("ni", "NI-DAQmx", "nidaqmx")
        from nidaqmx.system import System

        with _calling():
            return [f'device = "{d.name}": {d.product_type}' for d in System.local().devices]

    def open(self) -> "NiDetector":
        require_extra("ni", "NI-DAQmx", "nidaqmx")
        from nidaqmx import Task

        return NiDetector(self, Task, time.monotonic)

    def emulate(self, bench: Bench) -> "NiDetector":
        require_extra("ni", "NI-DAQmx", "nidaqmx")
        from spc_bridge.ni.emulator import Interpreter

        device = Interpreter(bench, self.device, self.signal_channel)
        return NiDetector(self, device.new_task, device.clock_s)


@contextmanager
def _calling() -> Iterator[None]:
    from nidaqmx import errors

    try:
        yield
    except errors.DaqError as error:
        reason = str(error).strip().partition("\n")[0]
        advice = _ADVICE.get(error.error_code, _GONE)
        raise DeviceError(
            f"detector: NI-DAQmx error {error.error_code}: {reason} {advice}"
        ) from error
    except errors.Error as error:  # the driver's absence is not a DaqError
        raise DeviceError(
            "detector: the NI-DAQmx driver is missing, or does not exist for this system. Install "
            "it from ni.com, or rehearse with --emulate."
        ) from error


class NiDetector:
    def __init__(
        self, settings: NiSettings, new_task: Callable[[], Any], clock_s: Callable[[], float]
    ) -> None:
        self._settings, self._clock_s = settings, clock_s
        self._clocked = settings.clock_terminal is not None
        self._running = False
        with _calling():
            self._task = new_task()
            try:
                self._add_channels()
            except BaseException:
                self._task.close()
                raise

    def _add_channels(self) -> None:
        from nidaqmx.constants import TerminalConfiguration
        from nidaqmx.stream_readers import AnalogMultiChannelReader

        settings = self._settings
        wanted = [(settings.signal_channel, settings.range_v)]
        if not self._clocked:
            wanted.append((settings.trigger_channel, _TRIGGER_RANGE_V))
        channels = [
            self._task.ai_channels.add_ai_voltage_chan(
                f"{settings.device}/{name}",
                terminal_config=TerminalConfiguration[settings.wiring],
                min_val=-range_v,
                max_val=range_v,
            )
            for name, range_v in wanted
        ]
        self._channels = len(channels)
        self._range_v = (_USABLE_RANGE * channels[0].ai_min, _USABLE_RANGE * channels[0].ai_max)
        device = self._task.devices[0]
        self._product = device.product_type
        self._most_hz = device.ai_max_single_chan_rate
        if not self._clocked:
            sharing = 1 if device.ai_simultaneous_sampling_supported else 2
            self._most_hz = device.ai_max_multi_chan_rate / sharing
        self._reader = AnalogMultiChannelReader(self._task.in_stream)

    def arm(self, timing: Timing | None) -> Sampling:
        from nidaqmx.constants import AcquisitionType, Edge

        settings = self._settings
        rate_hz = self._clock_rate_hz(timing) if self._clocked else settings.sample_rate_hz
        if rate_hz > self._most_hz:
            cure = f"sample_rate_hz to {self._most_hz:.0f} or less"
            if self._clocked:
                cure = f"dmd.exposure_us to {math.ceil(1e6 / self._most_hz)} or more"
            raise DeviceError(f"detector: the {self._product} is too slow for this. Set {cure}.")
        terminal = settings.clock_terminal or ""
        with _calling():
            self._task.timing.cfg_samp_clk_timing(
                rate_hz,
                source=f"/{settings.device}/{terminal}" if terminal.isalnum() else terminal,
                active_edge=Edge[settings.trigger_edge.upper() if self._clocked else "RISING"],
                sample_mode=AcquisitionType.CONTINUOUS,
                samps_per_chan=math.ceil(_BUFFER_S * rate_hz),  # this only sizes the buffer
            )
            # The device divides its timebase by a whole number.
            self._rate_hz = rate_hz if self._clocked else self._task.timing.samp_clk_rate
            self._task.start()
        self._running, self._armed_at, self._position = True, self._clock_s(), 0
        return Sampling(self._rate_hz, *self._range_v, clocked=self._clocked)

    def _clock_rate_hz(self, timing: Timing | None) -> float:
        if timing is None:
            raise DeviceError("detector: a screen gives no trigger. Leave out clock_terminal.")
        settle_us = self._settings.settle_for(timing)
        if timing.delay_us < settle_us:
            raise DeviceError(
                "detector: the trigger would clock each sample before the light has settled. "
                f"Set dmd.trigger_delay_us = {math.ceil((settle_us + timing.exposure_us) / 2)}."
            )
        return 1e6 / timing.period_us

    def read(self) -> Samples | Readings:
        from nidaqmx.errors import DaqReadError

        data = np.empty((self._channels, max(int(READ_S * self._rate_hz), 1)))
        with _calling():
            try:
                count = self._reader.read_many_sample(data, data.shape[1], timeout=5 * READ_S)
            except DaqReadError as error:
                if error.error_code in _OVERRUNS:
                    self._recover()
                elif error.error_code != _TIMED_OUT:
                    raise
                count = error.samps_per_chan_read if error.error_code == _TIMED_OUT else 0
        first, self._position = self._position, self._position + count
        # After a short read, the channels lie end to end at the start of the array.
        channels = data.ravel()[: self._channels * count].reshape(self._channels, count)
        if self._clocked:
            return Readings(first, channels[0], np.zeros(count, np.uint8))
        return Samples(first, channels[0], channels[1])

    def _recover(self) -> None:
        """An overrun ends the task. Start it again, and skip the count ahead by what was lost."""
        self._task.stop()
        self._task.start()
        taken = int((self._clock_s() - self._armed_at) * self._rate_hz)
        self._position = max(taken, self._position + 1)

    def stop(self) -> None:
        if self._running:
            self._running = False
            with _calling():
                self._task.stop()

    def close(self) -> None:
        with _calling(), stopping(self._task.close):
            self.stop()

    def describe(self) -> dict[str, Any]:
        return {"name": f"NI {self._product}"}
