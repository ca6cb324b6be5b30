"""Moving 64-byte reports over USB, through hidapi or pyusb. Failures raise `OSError`."""

import errno
import sys
from contextlib import suppress
from typing import Any, Protocol

from spc_bridge.dlpc900.commands import PRODUCT_ID, REPORT_BYTES, VENDOR_ID
from spc_hw.errors import DeviceError

_INTERFACE, _OUT, _IN = 0, 0x01, 0x81
_WRITE_TIMEOUT_MS = 5000
_ABSENT = "dmd: found no DLPC900 on USB. Check its power and its USB cable."
_DENIED = (
    "dmd: the DLPC900 is attached but cannot be opened. Close TI's GUI and any other program that "
    "uses it. On Linux, install firmware_bridge/udev/70-spc-hw.rules and plug it in again."
)


class Transport(Protocol):
    def write(self, report: bytes) -> None: ...

    def read(self, timeout_ms: int) -> bytes:
        """The next report, or nothing if none comes in time."""

    def close(self) -> None: ...


def hid_paths(hid: Any) -> list[bytes]:
    """Of the board's HID interfaces, only the first takes commands."""
    found = hid.enumerate(VENDOR_ID, PRODUCT_ID)
    return [entry["path"] for entry in found if entry["interface_number"] <= _INTERFACE]


def _choose(found: list[Any], board: int | None) -> Any:
    if not found:
        raise DeviceError(_ABSENT)
    if (board is None and len(found) > 1) or (board or 0) >= len(found):
        raise DeviceError(f"dmd: found {len(found)} DLPC900s. Set dmd.board, counting from 0.")
    return found[board or 0]


class HidTransport:
    def __init__(self, hid: Any, board: int | None) -> None:
        """`hid` is hidapi's module."""
        path = _choose(hid_paths(hid), board)
        self._device = hid.device()
        try:
            self._device.open_path(path)
        except OSError as error:
            raise DeviceError(_DENIED) from error

    def write(self, report: bytes) -> None:
        # hidapi wants a report number first, and signals failure by a negative count.
        if self._device.write(b"\0" + report) < 0:
            raise OSError("a write failed")

    def read(self, timeout_ms: int) -> bytes:
        return bytes(self._device.read(REPORT_BYTES, max(timeout_ms, 1)))  # 0 would wait for ever

    def close(self) -> None:
        self._device.close()


class PyusbTransport:
    def __init__(self, backend: object, board: int | None) -> None:
        """With `backend` None, pyusb finds the system's libusb."""
        import usb.core
        import usb.util

        self._usb = usb
        try:
            found = usb.core.find(True, backend, idVendor=VENDOR_ID, idProduct=PRODUCT_ID)
            self._device = _choose(list(found), board)
        except usb.core.NoBackendError as error:
            raise DeviceError(
                'dmd: pyusb found no libusb. Install it, or set dmd.transport = "hidapi".'
            ) from error
        try:
            if sys.platform == "linux" and self._device.is_kernel_driver_active(_INTERFACE):
                self._device.detach_kernel_driver(_INTERFACE)
            try:
                self._device.set_configuration()
            except usb.core.USBError as error:
                # The kernel may hold the other HID interface, and has then configured the device.
                if error.errno != errno.EBUSY:
                    raise
            usb.util.claim_interface(self._device, _INTERFACE)
        except (usb.core.USBError, NotImplementedError) as error:
            self.close()
            raise DeviceError(f'{_DENIED} Elsewhere, set dmd.transport = "hidapi".') from error

    def write(self, report: bytes) -> None:
        self._device.write(_OUT, report, _WRITE_TIMEOUT_MS)

    def read(self, timeout_ms: int) -> bytes:
        with suppress(self._usb.core.USBTimeoutError):
            return bytes(self._device.read(_IN, REPORT_BYTES, max(timeout_ms, 1)))
        return b""

    def close(self) -> None:
        self._usb.util.dispose_resources(self._device)
