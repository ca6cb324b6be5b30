"""An X Series device below the unmodified nidaqmx package, in place of its library interpreter.

That is a private interface of nidaqmx, which is why the `ni` extra pins its version.
"""

import time
from typing import Any
from unittest.mock import patch

import nidaqmx
import numpy as np
from nidaqmx.errors import DaqError, DaqReadError

from spc_bridge import edge_sampler
from spc_hw.arrays import Array
from spc_hw.devices import Samples
from spc_hw.errors import DeviceError
from spc_hw.sim.bench import Bench

_TIMEBASE_HZ = 100e6
_RANGES_V = (0.1, 0.2, 0.5, 1, 2, 5, 10)
_RISING, _CONTINUOUS = 10280, 10123


def _require(condition: object, code: int, text: str) -> None:
    if not condition:
        raise DaqError(text, code)


class Interpreter:
    """The photodiode is wired to `signal_channel`, and the trigger to every other input."""

    product = "USB-6361 (emulated)"
    single_hz, shared_hz = 2e6, 1e6
    clock_terminals = tuple(f"PFI{number}" for number in range(16))

    def __init__(self, bench: Bench, device: str, signal_channel: str) -> None:
        self._bench, self._device, self._signal_channel = bench, device, signal_channel
        self._ranges_v: dict[str, float] = {}
        self.running = False
        self._after_loss: Samples | None = None
        self._rate_hz, self._clocked, self._rising = 1000.0, False, True

    def new_task(self) -> Any:
        with patch("nidaqmx._library_interpreter.LibraryInterpreter", lambda: self):
            return nidaqmx.Task()

    def clock_s(self) -> float:
        """The host's clock, which when running flat out must be the bench's and not the wall's."""
        if self._bench.paced:
            return time.monotonic()
        return self._after_loss.first / self._bench_hz if self._after_loss else 0.0

    @property
    def _bench_hz(self) -> float:
        return edge_sampler.RATE_HZ if self._clocked else self._rate_hz

    def create_task(self, name: str) -> tuple[int, bool]:
        return 1, True

    def clear_task(self, task: int) -> None:
        self.running = False

    def hash_task_handle(self, task: int) -> int:
        return task

    def get_task_attribute_string(self, task: int, attribute: int) -> str:
        return {0x1276: "task", 0x230E: self._device, 0x1273: ", ".join(self._ranges_v)}[attribute]

    def get_device_attribute_string(self, device: str, attribute: int) -> str:
        return {0x0631: self.product}[attribute]

    def get_device_attribute_double(self, device: str, attribute: int) -> float:
        return {0x298C: self.single_hz, 0x298D: self.shared_hz}[attribute]

    def get_device_attribute_bool(self, device: str, attribute: int) -> bool:
        return {0x298F: False}[attribute]

    def create_ai_voltage_chan(
        self,
        task: int,
        channel: str,
        name: str,
        wiring: int,
        low_v: float,
        high_v: float,
        *_units: object,
    ) -> None:
        device, _, line = channel.partition("/")
        _require(device == self._device, -200220, "Device identifier is invalid.")
        known = line in [f"ai{number}" for number in range(16)] and channel not in self._ranges_v
        _require(known, -200170, "The channel does not exist, or is in the task already.")
        _require(
            wiring in (10083, 10078, 10106, 12529) and high_v <= 10, -200077, "Unsupported value."
        )
        self._ranges_v[channel] = next(r for r in _RANGES_V if r >= max(high_v, -low_v))

    def internal_get_last_created_chan(self) -> str:
        return list(self._ranges_v)[-1]

    def get_chan_attribute_double(self, task: int, channel: str, attribute: int) -> float:
        return {0x17DD: 1, 0x17DE: -1}[attribute] * self._ranges_v[channel]

    def cfg_samp_clk_timing(
        self, task: int, rate_hz: float, source: str, edge: int, mode: int, buffer: int
    ) -> None:
        _require(not self.running, -200557, "The task is running.")
        _require(mode == _CONTINUOUS, -200077, "Only continuous sampling is emulated.")
        terminals = [f"/{self._device}/{terminal}" for terminal in self.clock_terminals]
        _require(not source or source in terminals, -89120, "The terminal cannot be found.")
        self._clocked, self._rising = bool(source), edge == _RISING
        self._rate_hz = _TIMEBASE_HZ / (_TIMEBASE_HZ // rate_hz)

    def get_timing_attribute_double(self, task: int, attribute: int) -> float:
        return {0x1344: self._rate_hz}[attribute]

    def get_read_attribute_uint32(self, task: int, attribute: int) -> int:
        return {0x217B: len(self._ranges_v)}[attribute]

    def start_task(self, task: int) -> None:
        channels = len(self._ranges_v)
        most_hz = self.single_hz if channels == 1 else self.shared_hz / channels
        _require(self._rate_hz <= most_hz, -200081, "The rate is too high for the channels.")
        _require(not self.running, -200479, "The task is running.")
        range_v = next(iter(self._ranges_v.values()))
        self._bench.arm(self._bench_hz, -range_v, range_v)
        if self._bench.paced or not self._bench.running:
            self._after_loss = None
        self._sampler = edge_sampler.EdgeSampler(self._rising)
        self._buffer: Array = np.empty((channels, 0))
        self._next: int | None = None
        self.running, self._overrun = True, False

    def stop_task(self, task: int) -> None:
        self.running = False

    def read_analog_f64(
        self, task: int, count: int, timeout_s: float, fill_mode: int, array: Array
    ) -> tuple[Array, int]:
        _require(self.running, -200473, "The task is not running.")
        _require(array.dtype == np.float64 and fill_mode == 0, -1, "Wrong array.")
        waited_s = 0.0
        while self._buffer.shape[1] < count and waited_s < timeout_s and not self._overrun:
            waited_s += self._acquire(count - self._buffer.shape[1])
        if self._overrun and not self._buffer.size:
            raise DaqReadError("The buffer was overwritten.", -200279, 0)
        data, self._buffer = self._buffer[:, :count], self._buffer[:, count:]
        array.ravel()[: data.size] = data.ravel()
        if data.shape[1] < count:
            raise DaqReadError("Some samples have not been acquired yet.", -200284, data.shape[1])
        return array, count

    def _acquire(self, wanted: int) -> float:
        """Add to the buffer, and return how many seconds that stood for."""
        rate_hz = self._bench_hz
        try:
            samples = self._after_loss or self._bench.read(
                int(wanted * rate_hz / self._rate_hz) + self._clocked
            )
        except DeviceError as error:
            raise DaqReadError("The device cannot be accessed.", -201003, 0) from error
        self._overrun = self._next not in (None, samples.first)
        self._after_loss = samples if self._overrun else None
        if self._overrun:
            return 0.0
        self._next = samples.first + len(samples.signal_v)
        signal_v, trigger_v = samples.signal_v, samples.trigger_v
        if self._clocked:
            edges = self._sampler.feed(samples)
            signal_v, trigger_v = self._sampler.at(edges), np.zeros(len(edges))
        wired = [name.endswith(f"/{self._signal_channel}") for name in self._ranges_v]
        self._buffer = np.hstack([self._buffer, [signal_v if w else trigger_v for w in wired]])
        return len(samples.signal_v) / rate_hz
