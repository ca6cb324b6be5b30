"""The rig: a DMD and a detector, run in the right order."""

from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from inspect import GEN_RUNNING, getgeneratorstate
from typing import Any, Self

from spc_hw.acquisition.stepped import Stepped
from spc_hw.acquisition.triggered import Stream, Triggered
from spc_hw.calibration import Calibration, load_calibration
from spc_hw.cleanup import stopping
from spc_hw.devices import Device, Screen
from spc_hw.errors import DeviceError, SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.measuring import Meter, check_tuning
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.placement import Masks
from spc_hw.preview import Preview
from spc_hw.rigfile import RigSettings, load_rig_settings
from spc_hw.showing import Showing
from spc_hw.sim.bench import Bench, in_real_time
from spc_hw.sim.scenes import SceneSource, open_scene
from spc_hw.sim.twin import twin_of


class Rig:
    """Open devices with the masks uploaded. Use it in a `with` block."""

    def __init__(
        self,
        settings: RigSettings,
        patterns: PatternSet,
        bench: Bench | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        """With a `bench`, the devices are emulated on it."""
        self.settings = settings
        self.patterns = patterns
        self.bench = bench
        self.calibration = calibration
        check_tuning(patterns, calibration)
        self._stream: Stream | None = None
        self._open: list[Device] = []
        try:
            with ThreadPoolExecutor(1) as meanwhile:
                preview = meanwhile.submit(Preview, patterns.operator)
                showing = Showing(patterns, settings.dmd.masks)
                self._connect(showing)
            self.frame_s = self.acquisition.frame_s
            """From the start of one frame to the start of the next."""
            self._read_back = self.acquisition.describe()
            self.meter = Meter(showing, preview.result(), self.describe(), calibration)
        except BaseException:
            with stopping(self.close):
                raise

    def _connect(self, showing: Showing) -> None:
        bench, dmd, detector = self.bench, self.settings.dmd, self.settings.detector
        self.dmd = dmd.emulate(bench) if bench else dmd.open()
        self._open.append(self.dmd)
        if dmd.stated_mirrors not in (None, self.dmd.mirrors):
            height, width = self.dmd.mirrors
            raise DeviceError(f"dmd: it has another size. Set width = {width}, height = {height}.")
        self.detector = detector.emulate(bench) if bench else detector.open()
        self._open.append(self.detector)
        self.area = self.settings.placement.area(self.patterns.shape, self.dmd.mirrors)
        """Where the picture's pixels lie."""
        self.masks = showing.place(self.settings.placement, self.dmd.mirrors)
        self.upload(self.masks)

    def upload(self, masks: Masks) -> None:
        """Show other masks for `raw` frames. The patterns' own come back for any other frame."""
        self._end_stream()
        detector, bench = self.settings.detector, self.bench
        self._uploaded: Masks | None = None
        self.acquisition: Triggered | Stepped = (
            Stepped(self.dmd, self.detector, masks, detector, self.settings.dmd.exposure_us, bench)
            if isinstance(self.dmd, Screen)
            else Triggered(self.dmd, self.detector, masks, detector, bench)
        )
        self._uploaded = masks

    @property
    def real_time(self) -> bool:
        return in_real_time(self.bench)

    def describe(self) -> dict[str, Any]:
        """The settings as asked for and as read back, for the recording."""
        masks = self.area
        timing, sampling = self._read_back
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

    def frames(self, count: int | None = None, *, raw: bool = False) -> Generator[Frame]:
        """Start the devices and yield `count` frames, or frames without end. Bad ones count.

        `raw` frames have their readings alone, and are checked only for triggers and saturation.
        """
        with closing(self.batches(count, raw=raw)) as batches:
            for batch in batches:
                yield from batch

    def batches(self, count: int | None = None, *, raw: bool = False) -> Stream:
        """As `frames`, but yield what each read of the detector completes, which may be nothing.

        The devices stop when the generator ends or is closed, or when another is asked for.
        """
        if not self._open:
            raise SpcError("The rig is closed. Read its frames inside the with block.")
        if count is not None and count < 0:
            raise SpcError(f"Cannot take {count} frames.")
        self._end_stream()
        if not raw and self._uploaded is not self.masks:
            self.upload(self.masks)
        self._stream = self._measure(count, raw)
        return self._stream

    def _measure(self, count: int | None, raw: bool) -> Stream:
        with closing(
            self.acquisition.stream((lambda frame: frame) if raw else self._finish)
        ) as stream:
            while count != 0:
                frames = next(stream)[:count]
                if count is not None:
                    count -= len(frames)
                yield frames

    def _finish(self, frame: Frame) -> Frame:
        frame = self.meter.measure(frame)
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
    calibration: PathLike | Calibration | None = None,
) -> Rig:
    """Open `sim` or the rig in a TOML file, and upload the patterns' masks.

    `emulate` puts the simulator behind the rig file's drivers, and `scene` is what it looks at.
    `changes` overrides rig file keys, as in `{"simulator.preset": "harsh"}`.
    `calibration` corrects every frame, and keeps the patterns to the mirrors that it has seen.
    """
    patterns = load_patterns(patterns)
    settings = load_rig_settings(device, changes)
    applied = None if calibration is None else load_calibration(calibration)
    if applied and settings.dmd.stated_mirrors in (None, applied.measured.setup.mirrors):
        placement = applied.placing(settings.placement, patterns.shape)
        settings = settings.model_copy(update={"placement": placement})
    if emulate or (settings.dmd.simulated and settings.detector.simulated):
        return Rig(settings, patterns, _bench(settings, patterns, scene), applied)
    if settings.dmd.simulated or settings.detector.simulated:
        raise SpcError(f"{device} mixes a simulated device with a real one. Pass --emulate.")
    if scene is not None:
        raise SpcError(f"A scene is for the simulator, and {device} is real. Pass --emulate.")
    return Rig(settings, patterns, calibration=applied)


def _bench(settings: RigSettings, patterns: PatternSet, scene: SceneSource | None) -> Bench:
    simulator, light = settings.simulator, None
    if simulator.calibration:
        original = load_calibration(simulator.calibration)
        simulator, light = twin_of(original, simulator), original.light(patterns.shape)
    elif not (isinstance(settings.detector.white_v, str) or settings.detector.simulated):
        simulator = simulator.giving(settings.detector.white_v)
    return Bench(simulator, open_scene(scene, patterns, simulator), settings.placement, light)
