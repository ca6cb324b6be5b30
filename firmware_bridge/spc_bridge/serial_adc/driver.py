"""The `serial` driver."""

import errno
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spc_bridge.serial_adc import protocol
from spc_bridge.serial_adc.planning import plan_free, plan_triggered
from spc_hw.arrays import Array
from spc_hw.cleanup import stopping
from spc_hw.devices import READ_S, DetectorSettings, Mark, Readings, Samples, Sampling, Timing
from spc_hw.errors import DeviceError, require_extra
from spc_hw.sim.bench import Bench

_CODES = 1024
_GREETING_S = 4.0  # opening the port resets an Uno, which is then deaf for up to a second or two
_ANSWER_S = 1.0
_RETRY_S = 0.25
_READ_BYTES = 4096


class SerialSettings(DetectorSettings):
    port: str
    baud_rate: PositiveInt = 1_000_000
    sampling: Literal["triggered", "free"] = "triggered"
    sample_rate_hz: PositiveFloat = 10_000
    reference_v: PositiveFloat = 5

    @classmethod
    def find(cls) -> list[str]:
        require_extra("serial", "The serial bridge", "serial")
        from serial.tools.list_ports import comports

        # Ports are only listed. Opening one would reset whatever board is on it.
        return [f'port = "{port.device}": {port.description}' for port in comports() if port.vid]

    def open(self) -> "SerialBridge":
        require_extra("serial", "The serial bridge", "serial")
        return SerialBridge(self, self.port)

    def emulate(self, bench: Bench) -> "SerialBridge":
        require_extra("serial", "The serial bridge", "serial")
        from spc_bridge.serial_adc.emulator import Board

        board = Board(bench, self.reference_v)
        return SerialBridge(self, board.url, board.close)


class SerialBridge:
    def __init__(
        self, settings: SerialSettings, url: str, on_close: Callable[[], None] = lambda: None
    ) -> None:
        import serial

        self._settings, self._on_close = settings, on_close
        self._parser = protocol.Parser()
        self._packets: deque[tuple[bytes, bytes]] = deque()
        self._start: protocol.Start | None = None
        try:
            self._port = serial.serial_for_url(
                url, settings.baud_rate, timeout=READ_S, write_timeout=_ANSWER_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            advice = "Close any program that uses it, or choose a port that spc devices lists."
            if getattr(error, "errno", None) == errno.EACCES:
                advice = "Add yourself to the dialout group, and log in again."
            raise DeviceError(f"detector: cannot open {url} ({error}). {advice}") from error
        try:
            self._greet()
        except BaseException:
            with stopping(self._port.close, on_close):
                raise

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DeviceError(
                f"detector: lost {self._settings.port} ({error}). Check the bridge's USB cable."
            ) from error

    def _greet(self) -> None:
        if hasattr(self._port, "set_buffer_size"):  # Windows holds only 4 kB unless asked
            self._port.set_buffer_size(2**20)
        version = self._request(protocol.HELLO, b"", _GREETING_S)[0]
        if version != protocol.VERSION:
            raise DeviceError(
                f"detector: the bridge speaks protocol {version}, and this spc-hw speaks "
                f"{protocol.VERSION}. Flash the firmware that comes with it."
            )

    def _request(self, kind: bytes, payload: bytes, patience_s: float = _ANSWER_S) -> bytes:
        """Send until the answer comes. Whatever came before the answer is dropped."""
        deadline, resend_at = time.monotonic() + patience_s, 0.0
        while (now := time.monotonic()) < deadline:
            if now >= resend_at:
                resend_at = now + _RETRY_S
                with self._connected():
                    self._port.write(protocol.packet(kind, payload))
            self._receive()
            while self._packets:
                answered, answer = self._packets.popleft()
                if answered == kind and answer:
                    return answer
        raise DeviceError(
            f"detector: no answer from a bridge on {self._settings.port} in {patience_s:g} s. "
            f"Check that it has the spc-hw firmware, built for {self._settings.baud_rate} baud."
        )

    def _receive(self) -> None:
        with self._connected():
            self._packets.extend(self._parser.feed(self._port.read(_READ_BYTES)))

    def arm(self, timing: Timing | None) -> Sampling:
        settings = self._settings
        rising = settings.trigger_edge == "rising"
        if settings.sampling == "free":
            start = plan_free(settings.sample_rate_hz, rising, settings.baud_rate)
        elif timing is None:
            raise DeviceError('detector: a screen gives no trigger. Set sampling = "free".')
        else:
            start = plan_triggered(timing, settings.settle_for(timing), rising, settings.baud_rate)
        self._start, self._position = start, 0
        self._begin(start)
        rate_hz = 1e6 * protocol.TICKS_PER_US / start.period_ticks
        # 0 V is the natural floor of a photodiode on this input, so only the top saturates.
        high_v = settings.reference_v * (_CODES - 1.5) / _CODES
        return Sampling(rate_hz, -1e-3, high_v, clocked=start.triggered, latched=True)

    def _begin(self, start: protocol.Start) -> None:
        if self._request(protocol.START, start.pack()) != start.pack():
            raise DeviceError(
                "detector: the bridge refused its settings. Flash its firmware again."
            )
        self._counter, self._heard_at = 0, time.monotonic()

    def read(self) -> Samples | Readings:
        start = self._start
        assert start is not None
        if not self._packets:
            self._receive()
        records = self._take_records(start)
        first, self._position = self._position, self._position + len(records)
        volts = self._settings.reference_v / _CODES / start.conversions
        signal_v = (records & protocol.SUM_BITS) * volts
        if start.triggered:
            flags = [records & protocol.IRREGULAR_BIT > 0, records & protocol.GAP_BIT > 0]
            return Readings(
                first, signal_v, np.select(flags, [Mark.IRREGULAR, Mark.GAP], Mark.TRIGGER)
            )
        # The board reports edges. They are passed on as a line that has them.
        high = (records & protocol.TRIGGER_BIT > 0) == start.rising
        return Samples(first, signal_v, high * 2 * self._settings.trigger_v)

    def _take_records(self, start: protocol.Start) -> Array:
        """Waiting records, up to the next break. A break first moves the position on."""
        data = b""
        while self._packets:
            kind, payload = self._packets[0]
            lost = (int.from_bytes(payload[:4], "little") - self._counter) % 2**32
            if data and (kind != protocol.DATA or lost):
                break
            self._packets.popleft()
            if kind == protocol.DATA and not len(payload) % 2:
                self._position += lost
                self._counter += lost + len(payload[4:]) // 2
                data += payload[4:]
            else:  # it greets when it has been reset, and a repeated START restarts its count
                self._position += 1
                self._begin(start)
            self._heard_at = time.monotonic()
        if not start.triggered and time.monotonic() - self._heard_at > _GREETING_S:
            raise DeviceError("detector: the bridge has fallen silent. Plug it in again.")
        return np.frombuffer(data, "<u2")

    def stop(self) -> None:
        if self._start is not None:
            self._start = None
            self._request(protocol.HELLO, b"")

    def close(self) -> None:
        with stopping(self._port.close, self._on_close):
            self.stop()

    def describe(self) -> dict[str, Any]:
        return {"name": "ATmega328P bridge", "protocol": protocol.VERSION}
