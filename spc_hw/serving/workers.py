"""The threads that a server's decoders share, and the limits on what may wait for them."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from prometheus_client import Counter as Total

from spc_hw.serving.guard import Refusal

Result = TypeVar("Result")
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


class Workers:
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
