"""The `alp` driver. The numbers are those of ViALUX's alp.h."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from spc_bridge.alp.packing import data_format, pack
from spc_bridge.timing import whole_microseconds
from spc_hw.cleanup import stopping
from spc_hw.devices import Timing, TriggeredDmdSettings
from spc_hw.errors import DeviceError, require_extra
from spc_hw.placement import Masks
from spc_hw.progress import track
from spc_hw.sim.bench import Bench

_SERIAL_NUMBER, _FREE_MEMORY, _SYNC_POLARITY, _HIGH, _LOW = 2000, 2003, 2004, 2006, 2007
_BINARY_MODE, _NORMAL, _UNINTERRUPTED, _DATA_FORMAT = 2104, 2105, 2106, 2110
_PERIOD, _ILLUMINATION, _LEAST_PERIOD, _LEAST_ILLUMINATION, _MOST_PERIOD = (
    2203,
    2204,
    2211,
    2212,
    2213,
)
_PROJECTION_MODE, _MASTER = 2300, 2301
_XGA = (768, 1024)
_MASKS_AT_ONCE = 16
_BYTES_PER_S = 12e6  # a 2560×1600 picture takes up to about 50 ms


class AlpSettings(TriggeredDmdSettings):
    version: Literal["4.1", "4.2", "4.3", "4.4", "5.0", "5.1"] = "4.3"
    library_folder: str | None = None
    serial_number: int | None = None

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        whole_microseconds(self)
        return self

    @classmethod
    def find(cls) -> list[str]:
        device = cls(driver="alp").open()
        with stopping(device.close):
            return [f"serial_number = {device.serial_number}: {device.describe()['name']}"]

    def open(self) -> "Alp":
        require_extra("alp", "The ALP", "ALP4")
        import ALP4

        try:
            with redirect_stdout(io.StringIO()):
                library = ALP4.ALP4(self.version, self.library_folder)
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"dmd: cannot load ViALUX's ALP-{self.version} library ({error}). Install it, or "
                "set dmd.version and dmd.library_folder to the one that you have."
            ) from error
        return Alp(self, library, ALP4.ALPError)

    def emulate(self, bench: Bench) -> "Alp":
        require_extra("alp", "The ALP", "ALP4")
        from spc_bridge.alp.emulator import AlpLibrary

        with AlpLibrary(bench, self.stated_mirrors or _XGA).installed():
            return self.open()


class Alp:
    has_gap = False
    """Every picture of a sequence has the same period and a pulse."""

    def __init__(self, settings: AlpSettings, library: Any, failure: type[Exception]) -> None:
        self._settings, self._alp, self._failure = settings, library, failure
        self._allocated = False
        with self._calling("open the ALP"):
            library.Initialize(settings.serial_number)
        try:
            with self._calling("set up the ALP"):
                self.mirrors = (int(library.nSizeY), int(library.nSizeX))
                self.capacity = int(library.DevInquire(_FREE_MEMORY))
                self.serial_number = int(library.DevInquire(_SERIAL_NUMBER))
                library.ProjControl(_PROJECTION_MODE, _MASTER)
                # The pulse cannot start late. An active-low one gives a late rising edge instead.
                library.DevControl(_SYNC_POLARITY, _LOW if settings.trigger_delay_us else _HIGH)
        except BaseException:
            with stopping(self.close):
                raise

    @contextmanager
    def _calling(self, action: str) -> Iterator[None]:
        """ALP4lib prints as it goes, and raises `KeyError` for a code that it has no text for."""
        try:
            with redirect_stdout(io.StringIO()):
                yield
        except (self._failure, KeyError) as error:
            raise DeviceError(
                f"dmd: cannot {action} ({error}). Check its power and its USB cable, and that no "
                "other program is using it."
            ) from error

    def upload_s(self, masks: Masks) -> float:
        return len(masks) * self.mirrors[0] * self.mirrors[1] / 8 / _BYTES_PER_S

    def upload(self, masks: Masks, gap: bool) -> Timing:
        alp = self._alp
        with self._calling("upload the masks"):
            self._free()
            alp.SeqAlloc(nbImg=len(masks), bitDepth=1)
            self._allocated = True
            alp.SeqControl(_DATA_FORMAT, data_format(self.mirrors[1]))
            timing = self._set_timing()
        for start in track(range(0, len(masks), _MASKS_AT_ONCE), "Uploading"):
            numbers = range(start, min(start + _MASKS_AT_ONCE, len(masks)))
            pictures = np.stack([pack(masks.plane(number)) for number in numbers])
            with self._calling("upload the masks"):
                alp.SeqPut(pictures, PicOffset=start, PicLoad=len(numbers))
        return timing

    def _set_timing(self) -> Timing:
        alp, settings = self._alp, self._settings
        exposure_us, dark_us = int(settings.exposure_us), int(settings.dark_us)
        period_us = exposure_us + dark_us
        alp.SeqControl(_BINARY_MODE, _NORMAL if dark_us else _UNINTERRUPTED)
        least_us = alp.SeqInquire(_LEAST_ILLUMINATION if dark_us else _LEAST_PERIOD)
        least_dark_us = alp.SeqInquire(_LEAST_PERIOD) - least_us
        most_us = alp.SeqInquire(_MOST_PERIOD)
        if exposure_us < least_us:
            raise DeviceError(f"dmd: this ALP needs exposure_us = {least_us} or more.")
        if dark_us < least_dark_us:
            raise DeviceError(f"dmd: this ALP needs dark_us = 0, or {least_dark_us} or more.")
        if period_us > most_us:
            raise DeviceError(f"dmd: exposure_us and dark_us may add up to {most_us} at most.")

        delay_us = settings.trigger_delay_us
        width_us = delay_us or period_us // 2
        alp.SetTiming(
            illuminationTime=exposure_us if dark_us else 0,
            pictureTime=period_us,
            synchPulseWidth=width_us,
        )
        period_us = alp.SeqInquire(_PERIOD)
        exposure_us = alp.SeqInquire(_ILLUMINATION) if dark_us else period_us
        return Timing(
            exposure_us, period_us, 0, period_us - delay_us if delay_us else width_us, delay_us
        )

    def _free(self) -> None:
        self._alp.Halt()
        if self._allocated:
            self._allocated = False
            self._alp.FreeSeq()

    def start(self) -> None:
        with self._calling("start the ALP"):
            self._alp.Run(loop=True)

    def stop(self) -> None:
        with self._calling("stop the ALP"):
            self._alp.Halt()

    def close(self) -> None:
        with self._calling("release the ALP"), stopping(self._alp.Free):
            self._free()

    def describe(self) -> dict[str, Any]:
        name = f"ALP-{self._settings.version}, {self.mirrors[1]}×{self.mirrors[0]}"
        return {"name": name, "serial_number": self.serial_number, "capacity": self.capacity}
