"""The rig: a DMD and a detector, run in the right order."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any, Self

from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.framing import Framer
from spc_hw.measuring import Meter
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.placement import mask_pairs
from spc_hw.rigfile import RigSettings, load_rig_settings
from spc_hw.sim.bench import Bench
from spc_hw.sim.scenes import SceneSource, open_scene


class Rig:
    """Open devices with the masks uploaded. Use it in a `with` block."""

    def __init__(
        self, settings: RigSettings, patterns: PatternSet, bench: Bench | None = None
    ) -> None:
        self.settings = settings
        self.patterns = patterns
        self.bench = bench
        self._meter = Meter(patterns, settings.detector.white_v, settings.detector.max_error)
        self._stream: Generator[list[Frame]] | None = None
        self._closed = False
        pairs = mask_pairs(patterns)
        with ExitStack() as stack:
            self.dmd = stack.enter_context(closing(settings.dmd.open(bench)))
            self.detector = stack.enter_context(closing(settings.detector.open(bench)))
            self.masks = settings.placement.place(pairs, self.dmd.mirrors)
            self.timing = self.dmd.upload(self.masks)
            # A trial arming reads the sampling back, so a bad setting fails before anything moves.
            self.sampling = self.detector.arm()
            self.detector.stop()
            self._settle_us = self._framer().settle_us
            self._devices = stack.pop_all()

    @property
    def frame_s(self) -> float:
        """From the start of one frame to the start of the next."""
        return self.timing.frame_s(len(self.masks))

    @property
    def real_time(self) -> bool:
        """Whether samples keep coming when nothing reads them."""
        return self.bench is None or self.bench.settings.realtime

    def describe(self) -> dict[str, Any]:
        """The settings as asked for and as read back, for the recording."""
        masks = self.masks
        return {
            "settings": self.settings.model_dump(
                mode="json", exclude=None if self.bench else {"simulator"}
            ),
            "dmd": {**self.dmd.describe(), **asdict(self.timing), "mirrors": masks.mirrors},
            "detector": {
                **self.detector.describe(),
                **asdict(self.sampling),
                "settle_us": self._settle_us,
            },
            "placement": {"cell_mirrors": masks.cell_mirrors, "left": masks.left, "top": masks.top},
            "frame_s": self.frame_s,
        }

    def frames(self, count: int | None = None) -> Iterator[Frame]:
        """Start the devices and yield `count` frames, or frames without end. Bad ones count."""
        with closing(self.batches(count)) as batches:
            for batch in batches:
                yield from batch

    def batches(self, count: int | None = None) -> Generator[list[Frame]]:
        """As `frames`, but yield what each read of the detector completes, which may be nothing.

        The devices stop when the generator ends or is closed, or when another is asked for.
        """
        if self._closed:
            raise SpcError("The rig is closed. Read its frames inside the with block.")
        if count is not None and count < 0:
            raise SpcError(f"Cannot take {count} frames.")
        self._end_stream()
        self._stream = self._acquire(count)
        return self._stream

    def _acquire(self, count: int | None) -> Generator[list[Frame]]:
        framer = self._framer()
        with ExitStack() as stack:
            stack.callback(self.detector.stop)
            stack.callback(self.dmd.stop)
            self.detector.arm()
            self.dmd.start()
            while count != 0:
                frames = framer.feed(self.detector.read())[:count]
                if count is not None:
                    count -= len(frames)
                yield [self._finish(frame) for frame in frames]

    def _framer(self) -> Framer:
        return Framer(len(self.masks), self.timing, self.sampling, self.settings.detector)

    def _finish(self, frame: Frame) -> Frame:
        frame = self._meter.measure(frame)
        return replace(frame, truth=self.bench.truth(frame.index)) if self.bench else frame

    def _end_stream(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def close(self) -> None:
        """Stop and release both devices, even if one of them fails. Closing twice is harmless."""
        self._closed = True
        with self._devices:
            self._end_stream()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_rig(
    device: PathLike,
    patterns: PathLike | PatternSet,
    *,
    scene: SceneSource | None = None,
    changes: Mapping[str, object] | None = None,
) -> Rig:
    """Open `sim` or the rig in a TOML file, and upload the patterns' mask pairs.

    `scene` is what a simulated rig looks at. `changes` overrides rig file keys, as in
    `{"simulator.preset": "harsh"}`.
    """
    settings = load_rig_settings(device, changes)
    patterns = load_patterns(patterns)
    if not settings.simulated:
        if scene is not None:
            raise SpcError(f"A scene is for the simulator, and {device} describes real devices.")
        return Rig(settings, patterns)
    if not (settings.dmd.simulated and settings.detector.simulated):
        raise SpcError(f"{device}: the DMD and the detector must be both real or both simulated.")
    seen = open_scene(scene, patterns, settings.simulator)
    return Rig(settings, patterns, Bench(settings.simulator, seen, settings.placement))
