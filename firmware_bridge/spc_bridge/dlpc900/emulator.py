"""A DLPC900 that parses USB reports, keeps to the guide's rules and shows its masks on the bench.

It spells out the guide's numbers itself, so that a wrong constant in the driver cannot go unseen.
Where a real controller is known to misbehave silently, this one reports an error.
"""

import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spc_bridge.dlpc900.commands import Model
from spc_bridge.dlpc900.rle_decoder import decode_image
from spc_hw.devices import Timing
from spc_hw.mosaic import Mosaic
from spc_hw.sim.bench import Bench


class _RefusedError(Exception):
    """Holds the error code and its text."""


def _require(condition: object, code: int, text: str) -> None:
    if not condition:
        raise _RefusedError(code, text)


@dataclass(frozen=True)
class _Entry:
    exposure_us: int
    dark_us: int
    image: int
    bit: int


class Controller:
    def __init__(self, bench: Bench, model: Model) -> None:
        self.bench, self._model = bench, model
        self.firmware = (6, 1, 0)
        self.hardware_status = 0x01 if model.controllers == 1 else 0x11
        self.replies: deque[bytes] = deque()
        self.messages: list[bytes] = []
        """What the driver has sent, but for its reads."""
        self.idle = False
        self._mode, self._parked, self._inverted, self._delay_us = 1, False, False, 0
        self._message = b""
        self._error = (0, "")
        self._table: dict[int, _Entry] = {}
        self._entries = 0
        self._configured = self._on_bench = False
        self._images: dict[tuple[int, int], Mosaic] = {}
        self._loading: dict[int, tuple[int, int, bytearray]] = {}
        self._writes: dict[int, Callable[[bytes], None]] = {
            0x0201: self._set_idle,
            0x0609: self._park,
            0x1A1B: self._set_mode,
            0x1A1E: self._set_trigger,
            0x1A24: self._run,
            0x1A2A: lambda data: self._begin_image(0, data),
            0x1A2B: lambda data: self._image_data(0, data),
            0x1A2C: lambda data: self._begin_image(1, data),
            0x1A2D: lambda data: self._image_data(1, data),
            0x1A30: self._invert,
            0x1A31: self._configure,
            0x1A34: self._define,
        }

    def receive(self, report: bytes) -> None:
        if self.bench.dmd_unplugged or len(report) != 64:
            raise OSError("no such device" if len(report) == 64 else "a report must be 64 bytes")
        self._message += report
        flags, sequence, length, command = struct.unpack_from("<BBHH", self._message)
        if len(self._message) < length + 4:
            return
        message, self._message = self._message[: length + 4], b""
        answer, failed = b"", 0
        try:
            _require(len(message) <= 512, 6, "message too long")
            if flags & 0x80:
                answer = self._read(command)
            else:
                self.messages.append(message)
                self._write(flags, command, message[6:])
        except _RefusedError as refusal:
            self._error, failed = (refusal.args[0], refusal.args[1]), 0x20
        except (struct.error, IndexError, ValueError) as error:
            self._error, failed = (6, str(error)), 0x20
        if flags & 0x40:
            reply = struct.pack("<BBH", flags | failed, sequence, len(answer)) + answer
            self.replies.append(reply[:64].ljust(64, b"\xaa"))

    def _read(self, command: int) -> bytes:
        answers = {
            0x0100: bytes([self._error[0]]),
            0x0101: self._error[1].encode() + b"\0old text",
            0x0205: struct.pack("<HBB", *self.firmware[::-1]) * 4,
            0x0206: struct.pack("B32s", self._model.type_code, b"emulated"),
            0x1A0A: bytes([self.hardware_status]),
            0x1A1B: bytes([self._mode]),
        }
        _require(command in answers, 3, "unknown command")
        return answers[command]

    def _write(self, flags: int, command: int, data: bytes) -> None:
        _require(command in self._writes, 3, "unknown command")
        _require(command == 0x1A24 or not self.bench.running, 5, "stop first")
        _require(command in (0x1A1B, 0x1A24) or self._mode == 3, 5, "not in on-the-fly mode")
        _require(command not in (0x1A2B, 0x1A2D) or not flags, 6, "acknowledged image data")
        self._on_bench &= command == 0x1A24
        self._writes[command](data)
        self._error = (0, "")

    def _set_mode(self, data: bytes) -> None:
        _require(data[0] <= 3, 6, "no such mode")
        self._mode = data[0]

    def _set_idle(self, data: bytes) -> None:
        self.idle = bool(data[0])

    def _park(self, data: bytes) -> None:
        self._parked, self._configured = bool(data[0]), False

    def _invert(self, data: bytes) -> None:
        self._inverted = bool(data[0])
        self._table.clear()

    def _set_trigger(self, data: bytes) -> None:
        inverted, rising_us, falling_us = struct.unpack("<Bhh", data)
        _require(not inverted and -20 <= rising_us < falling_us <= 20_000, 13, "bad delay")
        self._delay_us = rising_us

    def _define(self, data: bytes) -> None:
        index, exposure, options, dark, suppressed, place = struct.unpack("<H3sB3sBH", data)
        times_us = (int.from_bytes(exposure, "little"), int.from_bytes(dark, "little"))
        entry = _Entry(*times_us, place & 0x7FF, place >> 11)
        _require(index < 400, 15, "the table holds 400 entries")
        _require(entry.exposure_us >= self._model.shortest_us, 14, "exposure too short")
        _require(not 0 < entry.dark_us < self._model.shortest_us, 12, "dark time too short")
        _require(entry.bit < 24, 10, "bad bit position")
        _require(not (options & 0x8E or suppressed), 16, "only free-running 1-bit is emulated")
        self._table[index], self._configured = entry, False

    def _configure(self, data: bytes) -> None:
        entries, patterns = struct.unpack("<HI", data)
        _require(entries and all(n in self._table for n in range(entries)), 16, "undefined entries")
        _require(patterns == 0, 16, "only endless runs are emulated")
        if entries != self._entries:
            self._images.clear()  # they must be loaded again after this
        self._entries, self._configured = entries, True

    def _begin_image(self, controller: int, data: bytes) -> None:
        index, size = struct.unpack("<HI", data)
        _require(controller < self._model.controllers, 3, "no second controller")
        _require(index < 18 and self._entries, 17, "bad index, or no table yet")
        # Loading an image spoils all those below it, which is why the highest goes first.
        for lower in range(index + 1):
            self._images.pop((controller, lower), None)
        self._loading[controller], self._configured = (index, size, bytearray()), False

    def _image_data(self, controller: int, data: bytes) -> None:
        _require(controller in self._loading, 7, "no image was begun")
        index, size, image = self._loading[controller]
        _require(0 < struct.unpack_from("<H", data)[0] == len(data) - 2 <= 504, 6, "bad chunk")
        image += data[2:]
        if len(image) >= size:
            del self._loading[controller]
            pixels = decode_image(bytes(image))
            rows, columns = self._model.mirrors
            fits = len(image) == size and pixels.shape == (rows, columns // self._model.controllers)
            _require(fits, 6, "wrong image size")
            self._images[controller, index] = Mosaic.of(pixels)

    def _run(self, data: bytes) -> None:
        if data[0] != 2:
            self.bench.stop()
            return
        _require(self._mode == 3 and not (self.idle or self._parked), 5, "idle or parked")
        _require(self._configured, 16, "send the configuration after the images")
        if not self._on_bench:
            self._load_bench([self._table[index] for index in range(self._entries)])
        self.bench.start()

    def _load_bench(self, table: list[_Entry]) -> None:
        first = table[0]
        even = all(entry.exposure_us == first.exposure_us for entry in table) and all(
            entry.dark_us == first.dark_us for entry in table[:-1]
        )
        _require(even, 16, "only even timing is emulated")
        images = {index: self._whole_image(index) for index in {entry.image for entry in table}}
        masks = [
            images[entry.image].with_tiles(
                (images[entry.image].tiles >> entry.bit & 1) != self._inverted
            )
            for entry in table
        ]
        period_us, gap_us = first.exposure_us + first.dark_us, table[-1].dark_us - first.dark_us
        self.bench.load(masks, Timing(first.exposure_us, period_us, gap_us, 20, self._delay_us))
        self._on_bench = True

    def _whole_image(self, index: int) -> Mosaic:
        keys = [(controller, index) for controller in range(self._model.controllers)]
        _require(all(key in self._images for key in keys), 7, f"image {index} is not loaded")
        if len(keys) == 1:
            return self._images[keys[0]]
        return Mosaic.of(np.hstack([self._images[key].expand() for key in keys]))
