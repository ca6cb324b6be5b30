"""The decoders of a server, and the threads that they share."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import numpy as np
from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from prometheus_client import Counter as Total

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, unusable
from spc_hw.errors import SpcError
from spc_hw.frames import Frame, Status
from spc_hw.live.state import RateMeter, Snapshot
from spc_hw.serving.feed import INTERVAL_S, Feed
from spc_hw.serving.guard import Refusal

Result = TypeVar("Result")
MOST_RESULT_VALUES = 2**22
_PIXELS_PER_TURN = 2**16
_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Allowance:
    """Something that a server has only so much of. For use in the event loop alone."""

    def __init__(self, most: int, what: str) -> None:
        self.used, self._most, self._what = 0, most, what

    @contextmanager
    def take(self, amount: int = 1) -> Iterator[None]:
        if self.used + amount > self._most:
            raise Refusal(503, f"The server has too many {self._what}. Try again shortly.")
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount


class Workshop:
    """The workers, the limits on what may wait for them, and the figures for Prometheus."""

    def __init__(self, workers: int) -> None:
        self._pool = ThreadPoolExecutor(workers)
        self.requests = Allowance(16 * workers + 16, "requests waiting")
        self.streams = Allowance(64, "streams open")
        self.memory = Allowance(2**28, "bytes on their way")
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.frames = Total("spc_frames", "Frames decoded.", ["model"], registry=registry)
        self.refusals = Total("spc_refusals", "Requests refused.", ["status"], registry=registry)
        self.seconds = Histogram(
            "spc_decode_seconds",
            "From a request's arrival to its result.",
            ["model"],
            registry=registry,
            buckets=_BUCKETS_S,
        )
        for name, allowance in (("requests", self.requests), ("streams", self.streams)):
            gauge = Gauge(f"spc_open_{name}", f"The {name} being served.", registry=registry)
            gauge.set_function(partial(getattr, allowance, "used"))

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)


class Model:
    def __init__(self, name: str, decoder: Decoder, workshop: Workshop) -> None:
        self.name, self.decoder, self.feed = name, decoder, Feed(name)
        self._workshop, self._rate, self._count, self._rated_at = workshop, RateMeter(), 0, 0.0
        self._frames, self._seconds = workshop.frames.labels(name), workshop.seconds.labels(name)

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
                await self._workshop.run(decoder, frames[start : start + step])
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
