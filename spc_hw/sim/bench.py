"""The simulated bench, which joins a DMD to a detector through the light between them."""

import time
from collections import OrderedDict

import numpy as np

from spc_hw.arrays import Doubles, Floats
from spc_hw.devices import Samples, Sampling, Timing
from spc_hw.errors import DeviceError
from spc_hw.placement import Masks, Placement
from spc_hw.sim.electronics import Electronics
from spc_hw.sim.optics import Optics
from spc_hw.sim.scenes import Scene
from spc_hw.sim.settings import SimulatorSettings
from spc_hw.sim.waveform import Waveform

_READ_S = 0.02
_LAST_MOMENT = 1 - 1e-6
_TRUTHS_KEPT = 8


class Bench:
    """The DMD's side calls `load` and sets `running`. The detector's calls `arm` and `read`."""

    def __init__(self, settings: SimulatorSettings, scene: Scene, placement: Placement) -> None:
        self.settings = settings
        self.scene = scene
        self.running = False
        self._image = settings.image or placement
        self._truths: OrderedDict[int, Floats] = OrderedDict()

    def load(self, masks: Masks, timing: Timing) -> None:
        self._optics = Optics(masks, self._image, self.scene.at(0).shape, self.settings)
        self._timing, self._masks = timing, len(masks)

    def arm(self, rate_hz: float, range_v: float) -> Sampling:
        electronics = Electronics(self.settings, rate_hz, range_v)
        self._waveform = Waveform(
            self.settings, electronics, rate_hz, self._timing, self._masks, self._light
        )
        self._rate_hz = rate_hz
        self._armed_at = time.monotonic()
        return Sampling(rate_hz, -range_v, electronics.high_v)

    def read(self) -> Samples:
        """The next samples, and in real time no sooner than a converter would have them."""
        if not self.running:
            raise DeviceError("detector: the simulated DMD is not running, so nothing triggers.")
        if not self.settings.realtime:
            return self._waveform.render(2**16)
        taken = int((time.monotonic() - self._armed_at) * self._rate_hz)
        if taken - self._waveform.position > self.settings.buffer_s * self._rate_hz:
            self._waveform.position = taken  # the reader was away, and the buffer overran
        samples = self._waveform.render(max(int(_READ_S * self._rate_hz), 1))
        time.sleep(
            max(self._armed_at + self._waveform.position / self._rate_hz - time.monotonic(), 0)
        )
        return samples

    def truth(self, frame: int) -> Floats | None:
        """The scene halfway through a recent frame."""
        return self._truths.get(frame)

    def _light(self, frame: int) -> Doubles:
        truth = self._truths[frame] = self.scene.at(frame + 0.5)
        if len(self._truths) > _TRUTHS_KEPT:
            self._truths.popitem(last=False)
        middle = self._optics.light(truth)
        if not self.scene.moving:
            return middle
        first, last = (self._optics.light(self.scene.at(frame + at)) for at in (0, _LAST_MOMENT))
        lean = np.linspace(-1, 1, len(middle))
        return middle + np.abs(lean) * (np.where(lean < 0, first, last) - middle)
