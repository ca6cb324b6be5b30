"""The rig: a DMD and a detector, run in the right order."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from inspect import GEN_RUNNING, getgeneratorstate
from typing import Any, Self

from spc_hw.acquisition.stepped import Stepped
from spc_hw.acquisition.triggered import Stream, Triggered
from spc_hw.cleanup import stopping
from spc_hw.devices import Device, Screen
from spc_hw.errors import DeviceError, SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.measuring import Meter
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.placement import make_masks
from spc_hw.rigfile import RigSettings, load_rig_settings
from spc_hw.sim.bench import Bench
from spc_hw.sim.scenes import SceneSource, open_scene


class Rig:
    """Open devices with the masks uploaded. Use it in a `with` block."""

    def __init__(
        self, settings: RigSettings, patterns: PatternSet, bench: Bench | None = None
    ) -> None:
        """With a `bench`, the devices are emulated on it."""
        self.settings = settings
        self.patterns = patterns
        self.bench = bench
        self._meter = Meter(
            patterns, settings.dmd.masks, settings.detector.white_v, settings.detector.max_error
        )
        self._stream: Stream | None = None
        self._open: list[Device] = []
        try:
            self._acquisition = self._connect()
        except BaseException:
            with stopping(self.close):
                raise
        self.frame_s = self._acquisition.frame_s
        """From the start of one frame to the start of the next."""

    def _connect(self) -> Triggered | Stepped:
        bench, dmd, detector = self.bench, self.settings.dmd, self.settings.detector
        cells = make_masks(self.patterns, dmd.masks)
        self.dmd = dmd.emulate(bench) if bench else dmd.open()
        self._open.append(self.dmd)
        if dmd.stated_mirrors not in (None, self.dmd.mirrors):
            height, width = self.dmd.mirrors
            raise DeviceError(f"dmd: it has another size. Set width = {width}, height = {height}.")
        self.detector = detector.emulate(bench) if bench else detector.open()
        self._open.append(self.detector)
        self.masks = self.settings.placement.place(cells, self.dmd.mirrors)
        if isinstance(self.dmd, Screen):
            return Stepped(self.dmd, self.detector, self.masks, detector, dmd.exposure_us, bench)
        return Triggered(self.dmd, self.detector, self.masks, detector, bench)

    @property
    def real_time(self) -> bool:
        """Whether samples keep coming when nothing reads them."""
        return self.bench is None or self.bench.paced

    def describe(self) -> dict[str, Any]:
        """The settings as asked for and as read back, for the recording."""
        masks = self.masks
        timing, sampling = self._acquisition.describe()
        return {
            "settings": self.settings.model_dump(
                mode="json", exclude=None if self.bench else {"simulator"}
            ),
            "simulated": self.bench is not None,
            "dmd": {**self.dmd.describe(), **timing, "mirrors": masks.mirrors},
            "detector": {**self.detector.describe(), **sampling},
            "placement": {"cell_mirrors": masks.cell_mirrors, "left": masks.left, "top": masks.top},
            "frame_s": self.frame_s,
        }

    def frames(self, count: int | None = None) -> Iterator[Frame]:
        """Start the devices and yield `count` frames, or frames without end. Bad ones count."""
        with closing(self.batches(count)) as batches:
            for batch in batches:
                yield from batch

    def batches(self, count: int | None = None) -> Stream:
        """As `frames`, but yield what each read of the detector completes, which may be nothing.

        The devices stop when the generator ends or is closed, or when another is asked for.
        """
        if not self._open:
            raise SpcError("The rig is closed. Read its frames inside the with block.")
        if count is not None and count < 0:
            raise SpcError(f"Cannot take {count} frames.")
        self._end_stream()
        self._stream = self._measure(count)
        return self._stream

    def _measure(self, count: int | None) -> Stream:
        with closing(self._acquisition.stream(self._finish)) as stream:
            while count != 0:
                frames = next(stream)[:count]
                if count is not None:
                    count -= len(frames)
                yield frames

    def _finish(self, frame: Frame) -> Frame:
        frame = self._meter.measure(frame)
        return replace(frame, truth=self.bench.truth(frame.index)) if self.bench else frame

    def _end_stream(self) -> None:
        if self._stream is not None and getgeneratorstate(self._stream) != GEN_RUNNING:
            self._stream.close()

    def close(self) -> None:
        """Stop and release both devices, even if one of them fails. Closing twice is harmless."""
        devices, self._open = self._open, []
        with stopping(*(device.close for device in devices)):
            self._end_stream()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with stopping(self.close):
            if isinstance(error, Exception):
                raise error


def open_rig(
    device: PathLike,
    patterns: PathLike | PatternSet,
    *,
    emulate: bool = False,
    scene: SceneSource | None = None,
    changes: Mapping[str, object] | None = None,
) -> Rig:
    """Open `sim` or the rig in a TOML file, and upload the patterns' masks.

    `emulate` puts the simulator behind the rig file's drivers, and `scene` is what it looks at.
    `changes` overrides rig file keys, as in `{"simulator.preset": "harsh"}`.
    """
    settings = load_rig_settings(device, changes)
    patterns = load_patterns(patterns)
    if emulate or (settings.dmd.simulated and settings.detector.simulated):
        simulator = settings.simulator
        if not (isinstance(settings.detector.white_v, str) or settings.detector.simulated):
            simulator = simulator.giving(settings.detector.white_v)
        seen = open_scene(scene, patterns, simulator)
        return Rig(settings, patterns, Bench(simulator, seen, settings.placement))
    if settings.dmd.simulated or settings.detector.simulated:
        raise SpcError(f"{device} mixes a simulated device with a real one. Pass --emulate.")
    if scene is not None:
        raise SpcError(f"A scene is for the simulator, and {device} is real. Pass --emulate.")
    return Rig(settings, patterns)
