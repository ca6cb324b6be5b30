"""A stand-in for ViALUX's library, below the unmodified ALP4lib.

Its functions are ctypes callbacks, so they get raw pointers and 32-bit numbers as the real ones
do, and no compiler is needed.
"""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from spc_hw.arrays import Shape
from spc_hw.devices import Timing
from spc_hw.mosaic import Mosaic
from spc_hw.sim.bench import Bench

_OK, _NOT_IDLE, _BAD_ID, _TAKEN, _BAD_PARAMETER = 0, 1002, 1003, 1004, 1005
_MEMORY_FULL, _IN_USE, _REMOVED = 1007, 1008, 1012
_DEVICE_ID, _SEQUENCE_ID = 7, 11
_SHORTEST_US, _DARK_PHASE_US, _LONGEST_US = 44, 44, 10_000_000
_SIGNATURES = {
    "DevAlloc": "iip",
    "DevInquire": "iip",
    "DevControl": "iii",
    "DevHalt": "i",
    "DevFree": "i",
    "ProjControl": "iii",
    "ProjStartCont": "ii",
    "SeqAlloc": "iiip",
    "SeqControl": "iiii",
    "SeqInquire": "iiip",
    "SeqTiming": "iiiiiii",
    "SeqPut": "iiiip",
    "SeqFree": "ii",
}


@dataclass
class _Sequence:
    count: int
    pictures: dict[int, Mosaic] = field(default_factory=dict)
    packed: bool = False
    uninterrupted: bool = False
    illumination_us: int = 33_290
    period_us: int = 33_334
    pulse_us: int = 33_290


def _answer(address: int, value: int | None) -> int:
    if value is None:
        return _BAD_PARAMETER
    ctypes.c_int32.from_address(address).value = value
    return _OK


class AlpLibrary:
    memory = 43_690

    def __init__(self, bench: Bench, mirrors: Shape) -> None:
        self._bench, self._mirrors = bench, mirrors
        self.allocated = False
        self._sequence: _Sequence | None = None
        self._active_low = self._on_bench = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Within the block, ALP4lib loads this in place of the vendor's file, on any system."""
        kinds: dict[str, Any] = {"i": ctypes.c_int32, "p": ctypes.c_void_p}
        exports = SimpleNamespace()
        for name, signature in _SIGNATURES.items():
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *(kinds[kind] for kind in signature))
            # The cast hides the arguments' types from the caller, as a loaded library does.
            function = ctypes.cast(prototype(self._guarded(name)), ctypes.CFUNCTYPE(ctypes.c_int32))
            setattr(exports, f"Alp{name}", function)
        with (
            patch("ALP4.ct", SimpleNamespace(**vars(ctypes) | {"CDLL": lambda _path: exports})),
            patch("ALP4.platform", SimpleNamespace(system=lambda: "Linux")),
        ):
            yield

    def _guarded(self, name: str) -> Callable[..., int]:
        method: Callable[..., int] = getattr(self, re.sub("(?=[A-Z])", "_", name).lower())

        def call(device: int, *arguments: int) -> int:
            if self._bench.dmd_unplugged:
                return _REMOVED
            if name != "DevAlloc" and not (self.allocated and device == _DEVICE_ID):
                return _BAD_ID
            if name.startswith("Dev") or name in ("SeqAlloc", "ProjControl"):
                return method(*arguments)
            if self._sequence is None or arguments[0] != _SEQUENCE_ID:
                return _BAD_PARAMETER
            if self._bench.running and name != "SeqInquire":
                return _IN_USE
            self._on_bench &= name in ("ProjStartCont", "SeqInquire")
            return method(self._sequence, *arguments[1:])

        return call

    def _dev_alloc(self, _flags: int, address: int) -> int:
        if self.allocated:
            return _TAKEN
        self.allocated = True
        return _answer(address, _DEVICE_ID)

    def _dev_inquire(self, what: int, address: int) -> int:
        free = self.memory - (self._sequence.count if self._sequence else 0)
        answers = {2000: 12345, 2003: free, 2021: 4, 2057: self._mirrors[0], 2058: self._mirrors[1]}
        return _answer(address, answers.get(what))

    def _dev_control(self, what: int, value: int) -> int:
        self._active_low = value == 2007
        return _OK if what == 2004 and value in (2006, 2007) else _BAD_PARAMETER

    def _dev_halt(self) -> int:
        self._bench.stop()
        return _OK

    def _dev_free(self) -> int:
        self.allocated = self._bench.running
        return _NOT_IDLE if self._bench.running else _OK

    def _proj_control(self, what: int, value: int) -> int:
        return _OK if (what, value) == (2300, 2301) else _BAD_PARAMETER

    def _seq_alloc(self, depth: int, count: int, address: int) -> int:
        if depth != 1 or count < 1:
            return _BAD_PARAMETER
        if self._sequence or count > self.memory:
            return _MEMORY_FULL
        self._sequence = _Sequence(count)
        return _answer(address, _SEQUENCE_ID)

    def _seq_free(self, _sequence: _Sequence) -> int:
        self._sequence = None
        return _OK

    def _seq_control(self, sequence: _Sequence, what: int, value: int) -> int:
        if what == 2110 and value in (0, 2):
            sequence.packed = value == 2
        elif what == 2104 and value in (2105, 2106):
            sequence.uninterrupted = value == 2106
        else:
            return _BAD_PARAMETER
        return _OK

    def _seq_inquire(self, sequence: _Sequence, what: int, address: int) -> int:
        answers = {
            2203: sequence.period_us,
            2204: sequence.illumination_us,
            2211: _SHORTEST_US + _DARK_PHASE_US * (not sequence.uninterrupted),
            2212: _SHORTEST_US,
            2213: _LONGEST_US,
        }
        return _answer(address, answers.get(what))

    def _seq_timing(
        self,
        sequence: _Sequence,
        illumination_us: int,
        period_us: int,
        delay_us: int,
        pulse_us: int,
        _in: int,
    ) -> int:
        longest_us = period_us if sequence.uninterrupted else period_us - _DARK_PHASE_US
        illumination_us = longest_us if sequence.uninterrupted else illumination_us or longest_us
        pulse_us = pulse_us or illumination_us
        timely = _SHORTEST_US <= illumination_us <= longest_us <= _LONGEST_US
        if delay_us or pulse_us > period_us or not timely:
            return _BAD_PARAMETER
        sequence.illumination_us, sequence.period_us = illumination_us, period_us
        sequence.pulse_us = pulse_us
        return _OK

    def _seq_put(self, sequence: _Sequence, offset: int, count: int, address: int) -> int:
        count = count or sequence.count
        height, width = self._mirrors
        row_bytes = {1024: 128, 1400: 176, 1920: 256}.get(width) if sequence.packed else width
        if row_bytes is None or offset + count > sequence.count:
            return _BAD_PARAMETER
        data = np.frombuffer(ctypes.string_at(address, count * height * row_bytes), np.uint8)
        for number, rows in enumerate(data.reshape(count, height, row_bytes), start=offset):
            if sequence.packed:
                plane = np.unpackbits(rows[:, int(width == 1400) :], axis=1, count=width)
            else:
                plane = rows // np.uint8(128)
            sequence.pictures[number] = Mosaic.of(plane)
        return _OK

    def _proj_start_cont(self, sequence: _Sequence) -> int:
        if len(sequence.pictures) < sequence.count:
            return _BAD_PARAMETER
        if not self._on_bench:
            period_us, pulse_us = sequence.period_us, sequence.pulse_us
            pulse = (period_us - pulse_us, pulse_us) if self._active_low else (pulse_us, 0)
            masks = [sequence.pictures[number] for number in range(sequence.count)]
            self._bench.load(masks, Timing(sequence.illumination_us, period_us, 0, *pulse))
            self._on_bench = True
        self._bench.start()
        return _OK
