"""The `screen` driver."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from spc_hw.arrays import Bits, Shape
from spc_hw.devices import DmdSettings
from spc_hw.errors import DeviceError, require_extra
from spc_hw.mosaic import Mosaic
from spc_hw.sim.bench import Bench

_ANSWER_S = 20
_USUAL_REFRESH_HZ = 60
_ENVIRONMENT = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS": "0",
    "SDL_WINDOWS_DPI_AWARENESS": "permonitorv2",  # or Windows would scale the masks
}


class ScreenSettings(DmdSettings):
    exposure_us: float = Field(33_333, gt=0, le=1e7)
    display: NonNegativeInt = 1
    refresh_hz: PositiveFloat | None = None

    @classmethod
    def find(cls) -> list[str]:
        require_extra("screen", "A screen", "pygame")
        script = (
            "import pygame.display as d; d.init()\n"
            "for n, (w, h) in enumerate(d.get_desktop_sizes()):\n"
            "    if d.get_driver() not in ('dummy', 'offscreen'): print(f'display = {n}: {w}x{h}')"
        )
        command = [sys.executable, "-P", "-c", script]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | _ENVIRONMENT
        )
        return done.stdout.splitlines()

    def open(self) -> "WindowScreen":
        return WindowScreen(self.refresh_hz, [str(self.display)], {})

    def emulate(self, bench: Bench) -> "EmulatedScreen":
        return EmulatedScreen(self.refresh_hz, self.stated_mirrors or (768, 1024), bench)


class WindowScreen:
    def __init__(
        self, refresh_hz: float | None, arguments: list[str], environment: dict[str, str]
    ) -> None:
        require_extra("screen", "A screen", "pygame")
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("window.py")), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | _ENVIRONMENT | environment,
        )
        self._talker = ThreadPoolExecutor(1)  # pipes have no timeout of their own
        try:
            rows, columns, reported_hz = map(int, self._ask(b"").split())
        except BaseException:
            self.close()
            raise
        self.mirrors = (rows, columns)
        self.refresh_hz = refresh_hz or float(reported_hz or _USUAL_REFRESH_HZ)

    def _ask(self, request: bytes) -> bytes:
        def talk() -> bytes:
            assert self._process.stdin
            assert self._process.stdout
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return self._process.stdout.readline()

        with suppress(OSError):
            if answer := self._talker.submit(talk).result(_ANSWER_S):
                return answer
        self._process.kill()
        self._errors.seek(0)
        reason = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise DeviceError(
            f"dmd: the mask window is gone ({reason or 'it stopped answering'}). Check the "
            "projector's cable, and that spc devices lists its display."
        )

    def show(self, plane: Bits) -> None:
        self._held = self._ask(np.packbits(plane).tobytes())

    def stop(self) -> None:
        if self._process.poll() is None:
            self.show(np.zeros(self.mirrors, np.bool_))

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._errors, self._talker, self._process:
            pass

    def describe(self) -> dict[str, Any]:
        return {"name": "screen", "refresh_hz": self.refresh_hz}


class EmulatedScreen(WindowScreen):
    """The same window on SDL's dummy display. Its pixels light the bench 2 to 3 refreshes late."""

    def __init__(self, refresh_hz: float | None, mirrors: Shape, bench: Bench) -> None:
        super().__init__(refresh_hz, ["0", *map(str, mirrors)], {"SDL_VIDEODRIVER": "dummy"})
        self._bench = bench
        self._rng = np.random.default_rng(bench.settings.seed)

    def show(self, plane: Bits) -> None:
        super().show(plane)
        held = np.unpackbits(np.frombuffer(bytes.fromhex(self._held.decode()), np.uint8))
        pixels = Mosaic.of(held[: plane.size].reshape(plane.shape))
        self._bench.show(pixels, self._rng.uniform(2, 3) / self.refresh_hz)
