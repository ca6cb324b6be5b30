"""Version 1 of the bridge's wire protocol. docs/bridge.md describes it."""

import struct
from binascii import crc_hqx
from dataclasses import astuple, dataclass

VERSION = 1
HELLO, START, DATA = b"H", b"S", b"D"
RECORDS_PER_PACKET = 32
BYTES_PER_RECORD = 2 + 9 / RECORDS_PER_PACKET
TICKS_PER_US = 2
MOST_TICKS = 2**16 - 1

SUM_BITS, TRIGGER_BIT, GAP_BIT, IRREGULAR_BIT = 0x1FFF, 1 << 13, 1 << 14, 1 << 15

_SYNC = b"\xa5"
_LONGEST_PAYLOAD = 4 + 2 * RECORDS_PER_PACKET


@dataclass(frozen=True)
class Start:
    """The payload of `START`."""

    triggered: bool
    rising: bool
    clock_shift: int
    """The converter's clock is 16 MHz divided by two to this power."""
    conversions: int
    """How many are summed in a record."""
    period_ticks: int
    delay_ticks: int = 0
    """From a trigger to its first conversion."""
    gap_ticks: int = 0
    """From a trigger to the gap's conversion, if no other comes first. 0 means never."""

    def pack(self) -> bytes:
        return struct.pack("<??BBHHH", *astuple(self))

    @classmethod
    def unpack(cls, payload: bytes) -> "Start":
        return cls(*struct.unpack("<??BBHHH", payload))


def packet(kind: bytes, payload: bytes = b"") -> bytes:
    body = kind + bytes([len(payload)]) + payload
    return _SYNC + body + crc_hqx(body, 0xFFFF).to_bytes(2, "big")


class Parser:
    """Finds the whole packets in a stream of bytes, and passes over anything else."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> list[tuple[bytes, bytes]]:
        """The kind and payload of each packet that `data` completes."""
        stream, packets, start = self._pending + data, [], 0
        while 0 <= (start := stream.find(_SYNC, start)) < len(stream) - 2:
            kind, length = stream[start + 1 : start + 2], stream[start + 2]
            end = start + 5 + length
            plausible = kind in (HELLO, START, DATA) and length <= _LONGEST_PAYLOAD
            if plausible and end > len(stream):
                break
            if plausible and crc_hqx(stream[start + 1 : end], 0xFFFF) == 0:
                packets.append((kind, stream[start + 3 : end - 2]))
                start = end
            else:
                start += 1
        self._pending = stream[start:] if start >= 0 else b""
        return packets
