"""Acquisition from a DMD that keeps its own time."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import numpy as np

from spc_hw.acquisition.counting import ClockedFramer
from spc_hw.acquisition.framing import Framer
from spc_hw.cleanup import stopping
from spc_hw.devices import BLANKS, Detector, DetectorSettings, Dmd
from spc_hw.errors import DeviceError
from spc_hw.frames import Frame, Status
from spc_hw.placement import Masks
from spc_hw.progress import console
from spc_hw.sim.bench import Bench

Stream = Generator[list[Frame]]
"""Yields what each read of the detector completes, which may be nothing."""
Measure = Callable[[Frame], Frame]


class Triggered:
    def __init__(
        self,
        dmd: Dmd,
        detector: Detector,
        masks: Masks,
        settings: DetectorSettings,
        bench: Bench | None,
    ) -> None:
        self._dmd, self._detector, self._settings, self._bench = dmd, detector, settings, bench
        self._gap = dmd.has_gap and settings.sees_gap
        blanks = 0 if self._gap else BLANKS
        if dmd.capacity < blanks + 2:
            raise DeviceError(f"dmd: it has room for only {dmd.capacity} masks.")
        self._parts = masks.split(dmd.capacity, blanks)

        # Two masks are enough to try every setting on both devices, before the long upload.
        self.timing = dmd.upload(replace(masks, cells=masks.cells[:2]), self._gap)
        with stopping(detector.stop):
            self.sampling = detector.arm(self.timing)
        self._framer(self._parts[0])
        self.frame_s = sum(self.timing.frame_s(len(part)) for part in self._parts)
        if len(self._parts) == 1:
            dmd.upload(self._parts[0], self._gap)
        else:
            self.frame_s += len(self._parts) * dmd.upload_s(self._parts[len(self._parts) // 2])
            console.print(
                f"The DMD holds {dmd.capacity} masks and this set needs {len(masks) + blanks}. "
                f"Each frame takes {len(self._parts)} uploads and about {self.frame_s:.1f} s, so "
                "keep the scene still."
            )

    def describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What was read back from the DMD and from the detector."""
        return (
            {**asdict(self.timing), "uploads": len(self._parts)},
            {**asdict(self.sampling), "settle_us": self._settings.settle_for(self.timing)},
        )

    def stream(self, measure: Measure) -> Stream:
        return self._looped(measure) if len(self._parts) == 1 else self._in_parts(measure)

    def _framer(self, part: Masks) -> Framer | ClockedFramer:
        kind = ClockedFramer if self.sampling.clocked else Framer
        return kind(len(part), self.timing, self.sampling, self._settings)

    def _run(self, part: Masks, index: int, time_s: float, measure: Measure) -> Stream:
        """Start the devices, and go on for as long as they stay in step."""
        if self._bench:
            self._bench.first_frame = index
        framer = self._framer(part)
        with stopping(self._dmd.stop, self._detector.stop):
            self._detector.arm(self.timing)
            self._dmd.start()
            while True:
                frames = []
                for frame in framer.feed(self._detector.read()):
                    placed = replace(frame, index=index + frame.index, time_s=time_s + frame.time_s)
                    frames.append(measure(placed))
                    if not (frames[-1].good or framer.in_step_by_itself):
                        yield frames
                        return
                yield frames

    def _looped(self, measure: Measure) -> Stream:
        started, index, time_s = time.monotonic(), 0, 0.0
        while True:
            with closing(self._run(self._parts[0], index, time_s, measure)) as run:
                for frames in run:
                    if frames:
                        index, time_s = frames[-1].index + 1, frames[-1].time_s + self.frame_s
                    yield frames
            time_s = max(time_s, time.monotonic() - started)

    def _in_parts(self, measure: Measure) -> Stream:
        started = time.monotonic()
        for index in count():
            pieces: list[Frame] = []
            for part in self._parts:
                self._dmd.upload(part, self._gap)
                with closing(
                    self._run(part, index, time.monotonic() - started, lambda piece: piece)
                ) as run:
                    while not (frames := next(run)):
                        yield []
                pieces.append(frames[0])
                if frames[0].readings_v is None:
                    break
            yield [measure(_join(pieces))]


def _join(pieces: list[Frame]) -> Frame:
    """One frame from those of several uploads, with all readings against the first dark level."""
    first = pieces[0]
    if pieces[-1].readings_v is None:
        return Frame(first.index, first.time_s, pieces[-1].status)
    readings_v = [
        piece.readings_v + np.float32(first.dark_v - piece.dark_v)
        for piece in pieces
        if piece.readings_v is not None
    ]
    status = Status.GOOD if all(piece.good for piece in pieces) else Status.SATURATED
    return replace(first, status=status, readings_v=np.concatenate(readings_v))
