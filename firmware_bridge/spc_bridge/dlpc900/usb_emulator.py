"""The emulated controller as a pyusb backend, and as hidapi, which has no backends to swap."""

import errno
from array import array
from types import SimpleNamespace
from typing import Any

from usb.backend import IBackend
from usb.core import USBError, USBTimeoutError

from spc_bridge.dlpc900.emulator import Controller


class _Descriptor(SimpleNamespace):
    """Fields that are not given are 0."""

    def __getattr__(self, name: str) -> int:
        return 0


class UsbBackend(IBackend):  # type: ignore[misc]
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self._kernel_driver = False
        self._configuration = 0

    def enumerate_devices(self) -> list[str]:
        return ["DLPC900"]

    def get_device_descriptor(self, device: str) -> _Descriptor:
        return _Descriptor(idVendor=0x0451, idProduct=0xC900, bNumConfigurations=1)

    def get_configuration_descriptor(self, device: str, configuration: int) -> _Descriptor:
        return _Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(
        self, device: str, interface: int, alternate: int, configuration: int
    ) -> _Descriptor:
        if interface or alternate:
            raise IndexError("no such interface")
        return _Descriptor(bNumEndpoints=2, bInterfaceClass=3)

    def get_endpoint_descriptor(self, device: str, endpoint: int, *_place: int) -> _Descriptor:
        address = (0x81, 0x01)[endpoint]
        return _Descriptor(bEndpointAddress=address, bmAttributes=3, wMaxPacketSize=64)

    def open_device(self, device: str) -> str:
        return device

    def close_device(self, handle: str) -> None:
        pass

    def is_kernel_driver_active(self, handle: str, interface: int) -> bool:
        self._kernel_driver = True  # only Linux asks, and there the HID driver has the interface
        return True

    def detach_kernel_driver(self, handle: str, interface: int) -> None:
        self._kernel_driver = False

    def set_configuration(self, handle: str, value: int) -> None:
        self._configuration = value

    def get_configuration(self, handle: str) -> int:
        return self._configuration

    def claim_interface(self, handle: str, interface: int) -> None:
        if self._kernel_driver:
            raise USBError("Resource busy", errno=errno.EBUSY)

    def release_interface(self, handle: str, interface: int) -> None:
        pass

    def intr_write(
        self, handle: str, endpoint: int, interface: int, data: "array[int]", timeout: int
    ) -> int:
        try:
            self.controller.receive(data.tobytes())
        except OSError as error:
            raise USBError(str(error), errno=errno.ENODEV) from error
        return len(data)

    def intr_read(
        self, handle: str, endpoint: int, interface: int, data: "array[int]", timeout: int
    ) -> int:
        if not self.controller.replies:
            raise USBTimeoutError("Operation timed out", errno=errno.ETIMEDOUT)
        data[:64] = array("B", self.controller.replies.popleft())
        return 64


class HidModule:
    """Stands in for both the `hid` module and its `device`."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller

    def enumerate(self, vendor_id: int, product_id: int) -> list[dict[str, Any]]:
        interfaces = (1, 0) if (vendor_id, product_id) == (0x0451, 0xC900) else ()
        return [{"path": b"%d" % number, "interface_number": number} for number in interfaces]

    def device(self) -> "HidModule":
        return self

    def open_path(self, path: bytes) -> None:
        if path != b"0":
            raise OSError("open failed")

    def write(self, data: bytes) -> int:
        try:
            self.controller.receive(data[1:] if data[0] == 0 else data)
        except OSError:
            return -1
        return len(data)

    def read(self, max_length: int, timeout_ms: int = 0) -> list[int]:
        if self.controller.replies:
            return list(self.controller.replies.popleft()[:max_length])
        if not timeout_ms:
            raise OSError("this read would never return")
        return []

    def close(self) -> None:
        pass
