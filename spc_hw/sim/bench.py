"""The simulated bench, which joins a DMD to a detector through the light between them."""

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.devices import READ_S, Samples, Sampling, Timing
from spc_hw.mosaic import Mosaic
from spc_hw.placement import Masks, Placement
from spc_hw.resizing import crop_and_resize
from spc_hw.sim.electronics import Electronics
from spc_hw.sim.optics import Optics
from spc_hw.sim.scenes import Scene, Series
from spc_hw.sim.settings import SimulatorSettings
from spc_hw.sim.waveform import Loop, Waveform

_LAST_MOMENT = 1 - 1e-6
_TRUTHS_KEPT = 256


class Bench:
    """A DMD calls `load`, `start` and `stop`, a screen `show`, and a detector `arm` and `read`.

    The two sides may be in different threads.
    """

    def __init__(
        self,
        settings: SimulatorSettings,
        scene: Scene,
        placement: Placement,
        light: Floats | None = None,
    ) -> None:
        """`light` is the illumination of the scene, if it is not that of `settings`."""
        self.settings = settings
        self.scene = scene
        self.paced = settings.realtime
        """Whether `read` keeps to the clock."""
        self.first_frame = 0
        """Where the scene and the list of faults stand when the DMD next starts."""
        self.running = False
        self._shape = scene.at(0).shape
        image = settings.image or placement
        self._optics_for = partial(
            Optics, image=image, shape=self._shape, settings=settings, light=light
        )
        self._truths: OrderedDict[int, Floats] = OrderedDict()
        self._rng = np.random.default_rng(settings.seed)
        self._lock = threading.RLock()
        self.arm(1, 0, 1)

    @property
    def dmd_unplugged(self) -> bool:
        return self._waveform.dmd_unplugged

    def hold_up(self, picture: Array) -> None:
        """Put a still picture, of any size, in place of the scene."""
        still = crop_and_resize(picture, self._shape)
        self.scene = Series(1, lambda _: still, SimulatorSettings())

    def load(self, masks: Sequence[Mosaic] | Masks, timing: Timing) -> None:
        self._optics = self._optics_for(masks)
        self._timing = timing

    def start(self) -> None:
        with self._lock:
            self.running = True
            self._waveform.start(
                Loop(self._timing, len(self._optics), self.first_frame, self._light)
            )

    def stop(self) -> None:
        with self._lock:
            self.running = False
            self._waveform.hold(0, 0)

    def show(self, mask: Mosaic, delay_s: float) -> None:
        """Light the scene with one mask, from `delay_s` after now."""
        optics = self._optics_for([mask])
        with self._lock:
            light = optics.light(self._see(self.first_frame))[0]
            unread = max(self._taken() - self._waveform.position, 0) if self.paced else 0
            self._waveform.hold(light, delay_s + unread / self._sampling.rate_hz)

    def arm(self, rate_hz: float, low_v: float, high_v: float, bits: int | None = None) -> Sampling:
        """Begin sampling. While the DMD runs, this only drops what has not been read."""
        with self._lock:
            if not self.running:
                bits = self.settings.adc_bits if bits is None else bits
                electronics = Electronics(self.settings, rate_hz, (low_v, high_v), bits, self._rng)
                self._waveform = Waveform(self.settings, electronics, rate_hz)
                self._sampling = Sampling(rate_hz, low_v, electronics.high_v)
                self._armed_at = time.monotonic()
            elif self.paced:
                self._waveform.position = max(self._waveform.position, self._taken())
            return self._sampling

    def _taken(self) -> int:
        return int((time.monotonic() - self._armed_at) * self._sampling.rate_hz)

    def read(self, most: int | None = None) -> Samples:
        """The next samples, and in real time no sooner than a converter would have them."""
        with self._lock:
            rate_hz, waveform = self._sampling.rate_hz, self._waveform
            if self.paced and self._taken() - waveform.position > self.settings.buffer_s * rate_hz:
                waveform.position = self._taken()  # the reader was away, and the buffer overran
            usual = 2**16 if self.running and not self.paced else max(int(READ_S / 4 * rate_hz), 1)
            samples = waveform.render(most or usual)
            due = self._armed_at + waveform.position / rate_hz
        if self.paced:
            time.sleep(max(due - time.monotonic(), 0))
        return samples

    def truth(self, frame: int) -> Floats | None:
        """The scene halfway through a recent frame."""
        return self._truths.get(frame)

    def _see(self, frame: int) -> Floats:
        truth = self._truths[frame] = self.scene.at(frame + 0.5)
        if len(self._truths) > _TRUTHS_KEPT:
            self._truths.popitem(last=False)
        return truth

    def _light(self, frame: int) -> Doubles:
        middle = self._optics.light(self._see(frame))
        if not self.scene.moving:
            return middle
        first, last = (self._optics.light(self.scene.at(frame + at)) for at in (0, _LAST_MOMENT))
        lean = np.linspace(-1, 1, len(middle))
        return middle + np.abs(lean) * (np.where(lean < 0, first, last) - middle)


def in_real_time(bench: Bench | None) -> bool:
    """Whether devices on this bench, or real ones, go on sampling when nothing reads them."""
    return bench is None or bench.paced
