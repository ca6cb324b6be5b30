"""The bridge's firmware, modelled on the bench, for pyserial to reach over a loopback socket.

A socket and not a pty, because Windows has no pty. Like a real board, it runs in real time.
"""

import select
import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np

from spc_bridge import edge_sampler
from spc_bridge.serial_adc import protocol
from spc_bridge.serial_adc.planning import conversion_us
from spc_hw.arrays import Array
from spc_hw.errors import DeviceError
from spc_hw.sim.bench import Bench

_SAMPLES_PER_TICK = edge_sampler.RATE_HZ * 1e-6 / protocol.TICKS_PER_US
_BOOT_S = 0.3
_ACCEPT_S = 10


class _Converter:
    """The records that the firmware makes of the bench's samples after one START."""

    def __init__(self, bench: Bench, start: protocol.Start, reference_v: float) -> None:
        self._bench, self._start, self._step_v = bench, start, reference_v / 1024
        bench.arm(edge_sampler.RATE_HZ, 0, reference_v, bits=10)
        self._sampler = edge_sampler.EdgeSampler(start.rising)
        self._period, self._delay, self._gap = (
            ticks * _SAMPLES_PER_TICK
            for ticks in (start.period_ticks, start.delay_ticks, start.gap_ticks)
        )
        spacing = conversion_us(start.clock_shift) * 1e-6 * edge_sampler.RATE_HZ
        self._offsets = spacing * (np.arange(start.conversions) + 0.1)
        self._due: list[tuple[float, int]] = []
        self._last_edge: float | None = None
        self._edges: Array = np.empty(0)
        self._ticks = self.counter = 0

    def records(self) -> tuple[int, Array]:
        """The counter of the first new record, and the records."""
        samples = self._bench.read()
        if samples.first != self._sampler.end:  # it could not send for a while, and dropped some
            self.counter += 1 + int((samples.first - self._sampler.end) / self._period)
            self._due, self._last_edge = [], None
            self._ticks = int(samples.first / self._period) + 1
        edges = self._sampler.feed(samples, keep=int(self._period) + 2)
        if self._start.triggered:
            self._on_triggers(edges)
        else:
            self._on_timer(edges)
        ready = [due for due in self._due if due[0] + self._offsets[-1] < self._sampler.end - 1]
        self._due = self._due[len(ready) :]
        moments, flags = np.array(ready).reshape(-1, 2).T
        codes = np.rint(self._sampler.at(moments[:, None] + self._offsets) / self._step_v)
        first, self.counter = self.counter, self.counter + len(ready)
        return first, (codes.sum(axis=1) + flags).astype("<u2")

    def _on_triggers(self, edges: Array) -> None:
        for edge in edges.tolist():
            self._notice_gap(edge)
            since = self._period if self._last_edge is None else edge - self._last_edge
            irregular = abs(since - self._period) > self._period / 8
            self._due.append((edge + self._delay, protocol.IRREGULAR_BIT * irregular))
            self._last_edge = edge
        self._notice_gap(self._sampler.end - 1)

    def _notice_gap(self, now: float) -> None:
        if self._gap and self._last_edge is not None and now > self._last_edge + self._gap:
            self._due.append((self._last_edge + self._gap, protocol.GAP_BIT))
            self._last_edge = None

    def _on_timer(self, edges: Array) -> None:
        self._edges = np.append(self._edges, edges)
        while (moment := self._ticks * self._period) < self._sampler.end - 1:
            seen = int(np.searchsorted(self._edges, moment))
            self._due.append((moment, protocol.TRIGGER_BIT * bool(seen)))
            self._edges, self._ticks = self._edges[seen:], self._ticks + 1


class Board:
    def __init__(self, bench: Bench, reference_v: float) -> None:
        self._bench, self._reference_v = bench, reference_v
        bench.paced = True
        self._converter: _Converter | None = None
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(_ACCEPT_S)
        self.url = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """It ends by itself once the port is closed."""
        self._thread.join(_ACCEPT_S)

    def send(self, data: bytes) -> None:
        self._link.sendall(data)

    def reset(self) -> None:
        """Stop sampling and greet, as after power-up."""
        self._converter = None
        self.send(protocol.packet(protocol.HELLO, bytes([protocol.VERSION])))

    def _serve(self) -> None:
        # When the bench unplugs the detector, the socket closes.
        with suppress(OSError, DeviceError):
            with self._server:
                self._link = self._server.accept()[0]
            with self._link:
                self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._run(time.monotonic() + _BOOT_S)

    def _run(self, awake_at: float) -> None:
        parser = protocol.Parser()
        while True:
            if select.select([self._link], [], [], 0 if self._converter else 0.05)[0]:
                if not (data := self._link.recv(256)):
                    return
                for kind, payload in parser.feed(data if time.monotonic() > awake_at else b""):
                    self._obey(kind, payload)
            if self._converter:
                counter, records = self._converter.records()
                for start in range(0, len(records), protocol.RECORDS_PER_PACKET):
                    part = records[start : start + protocol.RECORDS_PER_PACKET].tobytes()
                    count = struct.pack("<I", (counter + start) % 2**32)
                    self.send(protocol.packet(protocol.DATA, count + part))

    def _obey(self, kind: bytes, payload: bytes) -> None:
        if kind == protocol.HELLO:
            self.reset()
        elif kind == protocol.START:
            start = protocol.Start.unpack(payload)
            valid = 4 <= start.clock_shift <= 7 and 1 <= start.conversions <= 8
            self._converter = _Converter(self._bench, start, self._reference_v) if valid else None
            self.send(protocol.packet(protocol.START, payload if valid else b"\0"))
