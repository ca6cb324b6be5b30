"""The two worker threads of a run: one acquires and records, the other decodes and writes.

Recording sits with acquisition, ahead of the queue, so that a slow decoder or view cannot cost it
a frame.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, Queue

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, decode_frames
from spc_hw.errors import SpcError
from spc_hw.frames import Frame, Status
from spc_hw.live.tape import Tape
from spc_hw.outputs import Write
from spc_hw.rig import Rig

_QUEUED_BATCHES = 64
_FRAMES_AT_ONCE = 16


class Pipeline:
    def __init__(
        self,
        rig: Rig,
        decoder: Decoder,
        count: int | None,
        tape: Tape,
        write: Write | None,
    ) -> None:
        self._rig, self._decoder, self._count = rig, decoder, count
        self._tape, self._write = tape, write
        self._queue: Queue[tuple[list[Frame], float] | None] = Queue(_QUEUED_BATCHES)
        self._stopping = threading.Event()
        self._done = threading.Event()
        self.counts: Counter[Status] = Counter()
        """Replaced and never changed, like `latest`, so that other threads may read it."""
        self.latest: tuple[Frame, Floats, float] | None = None
        """A frame, its result, and the seconds from reading it to that."""
        self._read_at = 0.0
        self.acquiring_error: Exception | None = None
        self.decoding_error: Exception | None = None
        self.writing_error: Exception | None = None

    def start(self) -> None:
        workers: list[Callable[[], None]] = [self._acquire, self._decode]
        for worker in workers:
            threading.Thread(target=worker, daemon=True).start()

    def stop(self) -> None:
        """Stop acquiring. Frames that are complete still go through."""
        self._stopping.set()

    def wait(self, timeout_s: float) -> bool:
        """Whether the devices have stopped and every frame has gone through."""
        return self._done.wait(timeout_s)

    def _acquire(self) -> None:
        held_up = False
        try:
            with closing(self._rig.batches(self._count)) as batches:
                for frames in batches:
                    read_at = time.monotonic()
                    self._tape.append(frames)
                    if frames:
                        self.counts = self.counts + Counter(frame.status for frame in frames)
                        lost = any(frame.status is Status.OVERRUN for frame in frames)
                        if self._queue.full() and not self._write:
                            with suppress(Empty):  # only the newest frame is of use
                                self._queue.get_nowait()
                        held_up = held_up or (self._queue.full() and self._rig.real_time)
                        self._queue.put((frames, read_at))
                        if lost and held_up:
                            raise SpcError(
                                "Decoding and writing fell behind the rig, which lost samples. "
                                "Use --record without --out, and then spc decode."
                            )
                    if self._stopping.is_set():
                        break
        except Exception as error:
            self.acquiring_error = error
        finally:
            self._queue.put(None)

    def _decode(self) -> None:
        more = True
        while more:
            frames, more = self._take()
            if frames and not (self.decoding_error or self.writing_error):
                self._deliver(frames)
            if self.decoding_error or self.writing_error:
                self.stop()
        self._done.set()

    def _take(self) -> tuple[list[Frame], bool]:
        """Frames that are waiting, and whether more will come."""
        frames: list[Frame] = []
        while not (self._write and len(frames) >= _FRAMES_AT_ONCE):
            try:
                batch = self._queue.get(block=not frames)
            except Empty:
                break
            if batch is None:
                return frames, False
            newer, self._read_at = batch
            frames = frames + newer if self._write else newer[-1:]
        return frames, True

    def _deliver(self, frames: list[Frame]) -> None:
        try:
            results = decode_frames(self._decoder, frames)
        except Exception as error:
            self.decoding_error = error
            return
        try:
            if self._write:
                for frame, result in zip(frames, results, strict=True):
                    self._write(frame, result)
        except Exception as error:
            self.writing_error = error
        self.latest = (frames[-1], results[-1], time.monotonic() - self._read_at)
