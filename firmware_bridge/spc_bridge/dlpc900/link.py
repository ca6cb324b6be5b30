"""Requests and replies."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from spc_bridge.dlpc900.commands import ACKNOWLEDGED, ERRORS, FAILED, READ, SILENT, Command, reports
from spc_bridge.dlpc900.transports import Transport
from spc_hw.errors import DeviceError

_REPLY_TIMEOUT_S = 10  # as in TI's library: unpacking a large image takes seconds
_READ_TRIES = 3
_MOST_STALE_REPLIES = 1024


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeviceError(
            f"dmd: lost the USB link to the DLPC900 ({error}). Check its power and its USB cable."
        ) from error


class Link:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._sequence = 0
        self._silent = False

    def drain(self) -> None:
        """Drop replies that an earlier program left unread, which Windows keeps."""
        with _connected():
            for _ in range(_MOST_STALE_REPLIES):
                if not self._transport.read(1):
                    return

    def send(self, command: Command, data: bytes = b"", flags: int = SILENT) -> None:
        """Write, and do not ask how it went."""
        if self._silent:
            raise DeviceError("dmd: the DLPC900 does not answer. Switch it off and on.")
        self._sequence = (self._sequence + 1) % 256
        with _connected():
            for report in reports(flags, self._sequence, command, data):
                self._transport.write(report)

    def write(self, command: Command, data: bytes, acknowledged: bool = False) -> None:
        """Write, and raise the controller's error if it has one."""
        self.send(command, data, ACKNOWLEDGED if acknowledged else SILENT)
        if acknowledged:
            self._reply(command)
        self.check(command)

    def check(self, command: Command) -> None:
        """The error code describes only the latest command, which must be `command`."""
        if code := self.read(Command.ERROR_CODE)[0]:
            self.send(Command.ERROR_TEXT, flags=READ)
            text = (
                self._reply(Command.ERROR_TEXT)[4:].partition(b"\0")[0].decode("ascii", "replace")
            )
            raise DeviceError(
                f"dmd: the DLPC900 refused {command.name} with error {code}, "
                f"{ERRORS.get(code, 'an internal fault')} ({text!r}). If the rig file is right, "
                "switch the board off and on."
            )

    def read(self, command: Command) -> bytes:
        for _ in range(_READ_TRIES):  # quick polling sometimes gets an empty reply
            self.send(command, flags=READ)
            reply = self._reply(command)
            length = int.from_bytes(reply[2:4], "little")
            if length and not reply[0] & FAILED:
                return reply[4 : 4 + length]
        raise DeviceError(
            f"dmd: the DLPC900 would not report {command.name}. Switch it off and on."
        )

    def _reply(self, command: Command) -> bytes:
        """A reply does not name its command, so only the sequence byte tells it from an old one."""
        deadline = time.monotonic() + _REPLY_TIMEOUT_S
        while (left_s := deadline - time.monotonic()) > 0:
            with _connected():
                reply = self._transport.read(int(1000 * left_s))
            if len(reply) >= 4 and reply[1] == self._sequence:
                return reply
        self._silent = True
        raise DeviceError(
            f"dmd: the DLPC900 did not answer {command.name} in {_REPLY_TIMEOUT_S} s. Close TI's "
            "GUI, and switch the board off and on."
        )
