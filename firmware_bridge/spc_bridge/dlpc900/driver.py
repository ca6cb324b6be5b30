"""The `dlpc900` driver."""

import math
import struct
import time
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, model_validator

from spc_bridge.dlpc900 import commands
from spc_bridge.dlpc900.commands import MODELS, Command
from spc_bridge.dlpc900.images import encode_images
from spc_bridge.dlpc900.link import Link
from spc_bridge.dlpc900.transports import HidTransport, PyusbTransport, Transport, hid_paths
from spc_bridge.timing import whole_microseconds
from spc_hw.arrays import Shape
from spc_hw.cleanup import stopping
from spc_hw.devices import GAP_PERIODS, Timing, TriggeredDmdSettings
from spc_hw.errors import DeviceError, require_extra
from spc_hw.placement import Masks
from spc_hw.progress import console, track
from spc_hw.sim.bench import Bench

_BYTES_PER_S = 63_000  # one report a millisecond
_ENTRY_S = 0.003  # a write, and the round trip for its error code
_MODE_CHANGE_S = 0.5


class Dlpc900Settings(TriggeredDmdSettings):
    model: Literal["DLP6500", "DLP9000", "DLP670S", "DLP500YX"] = "DLP6500"
    transport: Literal["hidapi", "pyusb"] = "hidapi"
    board: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        whole_microseconds(self)
        shortest_us = MODELS[self.model].shortest_us
        if self.exposure_us < shortest_us:
            raise ValueError(f"the {self.model} needs exposure_us = {shortest_us} or more")
        if 0 < self.dark_us < shortest_us:
            raise ValueError(f"the {self.model} needs dark_us = 0, or {shortest_us} or more")
        longest_us = int(commands.MOST_TIME_US / (GAP_PERIODS + 1))
        if self.exposure_us + self.dark_us > longest_us:
            raise ValueError(f"exposure_us and dark_us may add up to {longest_us} at most")
        latest_us = int(min(commands.MOST_TRIGGER_DELAY_US, self.exposure_us)) - commands.PULSE_US
        if self.trigger_delay_us > latest_us:
            raise ValueError(f"trigger_delay_us may be {latest_us} at most")
        return self

    @property
    def stated_mirrors(self) -> Shape:
        return super().stated_mirrors or MODELS[self.model].mirrors

    @classmethod
    def find(cls) -> list[str]:
        require_extra("usb", "The DLPC900", "hid")
        import hid

        return [f"board = {n}: USB path {path.decode()}" for n, path in enumerate(hid_paths(hid))]

    def open(self) -> "Dlpc900":
        require_extra("usb", "The DLPC900", "hid", "usb")
        if self.transport == "pyusb":
            return Dlpc900(self, PyusbTransport(None, self.board))
        import hid

        return Dlpc900(self, HidTransport(hid, self.board))

    def emulate(self, bench: Bench) -> "Dlpc900":
        require_extra("usb", "The DLPC900", "usb")
        from spc_bridge.dlpc900.emulator import Controller
        from spc_bridge.dlpc900.usb_emulator import HidModule, UsbBackend

        controller = Controller(bench, MODELS[self.model])
        if self.transport == "pyusb":
            return Dlpc900(self, PyusbTransport(UsbBackend(controller), None))
        return Dlpc900(self, HidTransport(HidModule(controller), None))


class Dlpc900:
    capacity = commands.LUT_ENTRIES
    has_gap = True

    def __init__(self, settings: Dlpc900Settings, transport: Transport) -> None:
        self._settings, self._model = settings, MODELS[settings.model]
        self.mirrors = self._model.mirrors
        self._transport, self._link = transport, Link(transport)
        self._announced = False
        try:
            self._link.drain()
            self._identify()
            self._enter_pattern_mode()
        except BaseException:
            transport.close()
            raise

    def _identify(self) -> None:
        identity = self._link.read(Command.DMD_TYPE)
        self._tag = identity[1:].partition(b"\0")[0].decode("ascii", "replace")
        self._firmware = struct.unpack_from("<HBB", self._link.read(Command.VERSIONS))[::-1]
        if identity[0] != self._model.type_code:
            names = [name for name, model in MODELS.items() if model.type_code == identity[0]]
            cure = f'Set dmd.model = "{names[0]}".' if names else "This driver does not know it."
            raise DeviceError(
                f"dmd: expected a {self._settings.model}, found type {identity[0]}. {cure}"
            )

    def _enter_pattern_mode(self) -> None:
        link = self._link
        # A change of mode while running can hang the controller. Video mode may refuse the stop.
        link.send(Command.RUN_STATE, commands.STOP)
        if link.read(Command.DISPLAY_MODE)[:1] != commands.ON_THE_FLY:
            link.write(Command.DISPLAY_MODE, commands.ON_THE_FLY)
            time.sleep(_MODE_CHANGE_S)
            link.write(Command.RUN_STATE, commands.STOP)
            # TI's advisory DLPT028: with these versions, a block of mirrors can freeze otherwise.
            if self._model.type_code <= 2 and (4, 1, 0) <= self._firmware <= (5, 0, 0):
                link.write(Command.PARK, commands.ON)
                link.write(Command.PARK, commands.OFF)
        link.write(Command.IDLE, commands.OFF)
        link.write(Command.INVERT, commands.OFF)
        self._check_hardware()

    def _check_hardware(self) -> None:
        status = self._link.read(Command.HARDWARE_STATUS)[0]
        faults = [fault for bit, fault in commands.HARDWARE_FAULTS.items() if status >> bit & 1]
        if not status & 0x01:
            faults.append("that it did not initialise")
        if self._model.controllers == 2 and not status & 0x10:
            faults.append("that its second controller is not ready")
        if faults:
            raise DeviceError(
                f"dmd: the DLPC900 reports {' and '.join(faults)}. Switch it off, check the DMD's "
                "cable, and switch it on again."
            )

    def upload_s(self, masks: Masks) -> float:
        return _upload_s(encode_images(masks.mosaic(), self._model.controllers), len(masks))

    def upload(self, masks: Masks, gap: bool) -> Timing:
        settings, link = self._settings, self._link
        exposure_us, dark_us = int(settings.exposure_us), int(settings.dark_us)
        gap_us = math.ceil(GAP_PERIODS * (exposure_us + dark_us)) * gap
        images = encode_images(masks.mosaic(), self._model.controllers)
        if not self._announced and (seconds := _upload_s(images, len(masks))) > 1:
            console.print(f"Uploading {len(masks)} masks takes about {seconds:.0f} s over USB.")
            self._announced = True

        self.stop()
        link.write(Command.TRIGGER_OUT_2, commands.trigger_out(settings.trigger_delay_us))
        for index in range(len(masks)):
            after_us = dark_us + gap_us * (index == len(masks) - 1)
            link.write(Command.LUT_ENTRY, commands.lut_entry(index, exposure_us, after_us))
        configuration = commands.lut_configuration(len(masks))
        link.write(Command.LUT_CONFIGURATION, configuration, acknowledged=True)
        for index in track(range(len(images) - 1, -1, -1), "Uploading"):  # highest first
            for image, (begin, data) in zip(images[index], commands.IMAGE_COMMANDS, strict=False):
                link.write(begin, commands.begin_image(index, len(image)))
                for chunk in commands.image_chunks(image):
                    link.send(data, chunk)  # acknowledged chunks can corrupt the image
                link.check(data)
        link.write(Command.LUT_CONFIGURATION, configuration, acknowledged=True)
        return Timing(
            exposure_us, exposure_us + dark_us, gap_us, commands.PULSE_US, settings.trigger_delay_us
        )

    def start(self) -> None:
        self._link.write(Command.RUN_STATE, commands.START)
        self._check_hardware()

    def stop(self) -> None:
        self._link.write(Command.RUN_STATE, commands.STOP)

    def close(self) -> None:
        """Idle exercises the mirrors evenly. Standby would lock the board for two minutes."""
        with stopping(self._transport.close):
            self.stop()
            self._link.write(Command.IDLE, commands.ON)

    def describe(self) -> dict[str, Any]:
        firmware = ".".join(map(str, self._firmware))
        return {
            "name": f"DLPC900 with {self._settings.model}",
            "tag": self._tag,
            "firmware": firmware,
        }


def _upload_s(images: list[list[bytes]], masks: int) -> float:
    return (
        sum(len(image) for shares in images for image in shares) / _BYTES_PER_S + masks * _ENTRY_S
    )
