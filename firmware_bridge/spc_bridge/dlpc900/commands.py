"""DLPC900 commands as bytes, after TI's Programmer's Guide DLPU018. Fields are little-endian."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from spc_hw.arrays import Shape

VENDOR_ID, PRODUCT_ID = 0x0451, 0xC900
REPORT_BYTES = 64
CHUNK_BYTES = 504
"""Image data in one command: the 512-byte buffer, less the header and the chunk's length."""
LUT_ENTRIES = 400
"""Revision J of the guide gives this for every DMD, though some have memory for more."""
PLANES = 24
"""Masks in one image."""
PULSE_US = 20
MOST_TRIGGER_DELAY_US = 20_000
MOST_TIME_US = 2**24 - 1

SILENT, ACKNOWLEDGED, READ, FAILED = 0x00, 0x40, 0xC0, 0x20
STOP, START = b"\0", b"\2"
ON_THE_FLY = b"\3"
OFF, ON = b"\0", b"\1"


class Command(IntEnum):
    ERROR_CODE = 0x0100
    ERROR_TEXT = 0x0101
    IDLE = 0x0201
    VERSIONS = 0x0205
    DMD_TYPE = 0x0206
    PARK = 0x0609
    HARDWARE_STATUS = 0x1A0A
    DISPLAY_MODE = 0x1A1B
    TRIGGER_OUT_2 = 0x1A1E
    RUN_STATE = 0x1A24
    BEGIN_IMAGE = 0x1A2A
    IMAGE_DATA = 0x1A2B
    BEGIN_SECOND_IMAGE = 0x1A2C
    SECOND_IMAGE_DATA = 0x1A2D
    INVERT = 0x1A30
    LUT_CONFIGURATION = 0x1A31
    LUT_ENTRY = 0x1A34


IMAGE_COMMANDS = (
    (Command.BEGIN_IMAGE, Command.IMAGE_DATA),
    (Command.BEGIN_SECOND_IMAGE, Command.SECOND_IMAGE_DATA),
)
"""For the primary controller, which has the left half of the columns, and the secondary."""

ERRORS = {
    1: "a batch checksum error",
    2: "a device failure",
    3: "an unknown command",
    4: "a controller and DMD that do not match",
    5: "the wrong mode for this command",
    6: "a bad parameter",
    7: "a missing item",
    8: "too little memory",
    9: "a bad compression type",
    10: "a bit position out of range",
    11: "an image that is not in flash",
    12: "a dark time out of range",
    13: "a signal delay out of range",
    14: "an exposure out of range",
    15: "a pattern number out of range",
    16: "a fault in the pattern table",
    17: "an image address out of range",
}
HARDWARE_FAULTS = {
    1: "the wrong DMD or firmware",
    2: "a reset controller fault",
    6: "a sequencer abort",
    7: "a sequencer error",
}
"""By bit of the hardware status."""


@dataclass(frozen=True)
class Model:
    type_code: int
    mirrors: Shape
    controllers: int
    shortest_us: int
    """The shortest one-bit exposure, which is also the shortest dark time but for 0."""


MODELS = {
    "DLP6500": Model(1, (1080, 1920), 1, 105),
    "DLP9000": Model(2, (1600, 2560), 2, 105),
    "DLP670S": Model(3, (1600, 2716), 2, 105),  # the guide says 100, but users report 105
    "DLP500YX": Model(4, (1200, 2048), 2, 62),
}


def reports(flags: int, sequence: int, command: int, data: bytes = b"") -> list[bytes]:
    """One message, cut into USB reports. Only the first has the header."""
    message = struct.pack("<BBHH", flags, sequence, len(data) + 2, command) + data
    starts = range(0, len(message), REPORT_BYTES)
    return [message[start : start + REPORT_BYTES].ljust(REPORT_BYTES, b"\0") for start in starts]


def lut_entry(index: int, exposure_us: int, dark_us: int) -> bytes:
    """Mask `index` as a one-bit pattern that pulses trigger out 2 and is cleared afterwards."""
    image, bit = divmod(index, PLANES)
    exposure, dark = (time_us.to_bytes(3, "little") for time_us in (exposure_us, dark_us))
    clear_with_red_led = 0x11
    return struct.pack("<H3sB3sBH", index, exposure, clear_with_red_led, dark, 0, image | bit << 11)


def lut_configuration(entries: int, patterns_to_show: int = 0) -> bytes:
    """The second field counts patterns, not passes, and 0 means without end."""
    return struct.pack("<HI", entries, patterns_to_show)


def trigger_out(delay_us: int) -> bytes:
    """An active-high pulse, `delay_us` after each mask appears."""
    return struct.pack("<Bhh", 0, delay_us, delay_us + PULSE_US)


def begin_image(index: int, size: int) -> bytes:
    """`size` includes the image's header."""
    return struct.pack("<HI", index, size)


def image_chunks(image: bytes) -> list[bytes]:
    chunks = (image[start : start + CHUNK_BYTES] for start in range(0, len(image), CHUNK_BYTES))
    return [struct.pack("<H", len(chunk)) + chunk for chunk in chunks]
