"""A served decoder, and the requests that it takes."""

import time
from collections import Counter

import numpy as np

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, unusable
from spc_hw.errors import SpcError
from spc_hw.frames import Frame, Status
from spc_hw.live.state import RateMeter, Snapshot
from spc_hw.serving.feed import INTERVAL_S, Feed
from spc_hw.serving.guard import Refusal
from spc_hw.serving.workers import Workers

MOST_RESULT_VALUES = 2**22
_PIXELS_PER_TURN = 2**16


class Model:
    def __init__(self, name: str, decoder: Decoder, pool: Workers) -> None:
        self.name, self.decoder, self.feed = name, decoder, Feed(name)
        self._pool, self._rate, self._count, self._rated_at = pool, RateMeter(), 0, 0.0
        self._frames, self._seconds = pool.frames.labels(name), pool.seconds.labels(name)

    def check_hash(self, claimed: object) -> None:
        if claimed not in (None, self.decoder.patterns.hash):
            raise Refusal(
                409,
                f"{self.name} decodes other patterns: its pattern_hash is "
                f"{self.decoder.patterns.hash}. Give both sides the same pattern file.",
            )

    def decoder_for(self, shape: tuple[int, ...]) -> Decoder:
        """The one that takes frames of this shape."""
        decoder, block = self.decoder, self.decoder.patterns.block
        if block and len(shape) == 3 and shape[2] == block.count and min(shape) > 0:
            if shape[0] * shape[1] * block.pixels > MOST_RESULT_VALUES:
                raise Refusal(413, f"A picture may have {MOST_RESULT_VALUES} pixels at most.")
            return decoder.covering((shape[0] * block.shape[0], shape[1] * block.shape[1]))
        if block or shape != decoder.patterns.input_shape:
            wanted = f"rows, columns, {block.count}" if block else decoder.patterns.count
            raise Refusal(
                400, f"{self.name} takes the shape (frames, {wanted}), not {shape} a frame."
            )
        return decoder

    async def decode(self, decoder: Decoder, frames: Floats) -> Floats:
        """A few frames at a time, so that a large request takes turns with the others."""
        started, step = time.monotonic(), frames_per_turn(decoder)
        try:
            parts = [
                await self._pool.run(decoder, frames[start : start + step])
                for start in range(0, len(frames), step)
            ]
        except SpcError as error:
            raise Refusal(422, str(error)) from error
        results, now = np.concatenate(parts), time.monotonic()
        self._count += len(frames)
        self._frames.inc(len(frames))
        self._seconds.observe(now - started)
        speed = self.feed.snapshot.frames_per_s
        if now > self._rated_at + INTERVAL_S:
            speed, self._rated_at = self._rate.update(self._count), now
        self.feed.publish(
            Snapshot(
                Counter({Status.GOOD: self._count}),
                frames_per_s=speed,
                frame=Frame(self._count - 1, now, Status.GOOD, measurements=frames[-1].copy()),
                result=results[-1].copy(),
                class_names=decoder.class_names,
                latency_s=now - started,
            )
        )
        return results


def frames_per_turn(decoder: Decoder) -> int:
    return max(_PIXELS_PER_TURN // decoder.patterns.pixels, 1)


def most_frames(decoder: Decoder) -> int:
    """In one request."""
    return max(MOST_RESULT_VALUES // decoder.patterns.pixels, 1)


def check_frames(decoder: Decoder, frames: Floats) -> None:
    if len(frames) > most_frames(decoder):
        raise Refusal(413, f"Send at most {most_frames(decoder)} frames at a time.")
    if problem := unusable(frames):
        raise Refusal(400, problem)
