"""What the live page is sent. A page that is slow skips frames, and nothing waits for it."""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from spc_hw.arrays import Array
from spc_hw.errors import SpcError
from spc_hw.frames import ADVICE
from spc_hw.live.state import Snapshot
from spc_hw.metrics import probabilities

INTERVAL_S = 1 / 30
_IDLE_S = 2.0
_PULSE_S = 0.25
_TRACE_POINTS = 1024
_PROTOCOL = "spc-live"


class Feed:
    """The newest snapshot of a rig or of a served decoder. Any thread may publish."""

    def __init__(self, title: str, frame_s: float | None = None) -> None:
        """A rig has a `frame_s`."""
        self.title, self.frame_s = title, frame_s
        self.snapshot = Snapshot()
        self._frame_at = time.monotonic()

    def publish(self, snapshot: Snapshot) -> None:
        if snapshot.frame is not self.snapshot.frame:
            self._frame_at = time.monotonic()
        self.snapshot = snapshot

    @property
    def idle_s(self) -> float:
        """Since its last frame, which is for ever if it has had none."""
        return time.monotonic() - self._frame_at if self.snapshot.frame else math.inf

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        tape = snapshot.tape
        return {
            "title": self.title,
            "frame_s": self.frame_s,
            "age_s": time.monotonic() - self._frame_at,
            "counts": dict(snapshot.counts),
            "frames_per_s": snapshot.frames_per_s,
            "latency_s": snapshot.latency_s,
            "tape": tape and {"file": tape.name, "frames": snapshot.recorded},
        }


def _frame(snapshot: Snapshot) -> tuple[dict[str, Any], list[Array]]:
    """Facts about the frame, and the arrays that follow them: the result and the trace."""
    frame, result = snapshot.frame, snapshot.result
    if frame is None or result is None:
        return {}, []
    shown = (probabilities(result) if snapshot.class_names else result)[: None if frame.good else 0]
    values = frame.measurements if frame.readings_v is None else frame.readings_v
    paired = snapshot.paired and frame.readings_v is not None
    trace = np.empty((3, 0)) if values is None else _envelope(values, paired)
    facts = {
        "index": frame.index,
        "status": frame.status,
        "advice": ADVICE.get(frame.status),
        "error": frame.error if frame.good else None,
        "psnr_db": snapshot.psnr_db,
        "shape": result.shape,
        "class_names": snapshot.class_names,
        "points": trace.shape[1],
        "masks": None if values is None else len(values),
        "paired": paired,
        "range_v": snapshot.range_v,
    }
    return {"frame": facts}, [shown, trace]


def _envelope(values: Array, paired: bool) -> Array:
    """The lowest, the highest and the mean of each pair, or of each run of many readings."""
    step = (1 + paired) * -(-len(values) // (_TRACE_POINTS * (1 + paired)))
    starts = np.arange(0, len(values), step)
    low, high, sums = (kind.reduceat(values, starts) for kind in (np.minimum, np.maximum, np.add))
    return np.array([low, high, sums / np.diff(starts, append=len(values))])


def _message(facts: dict[str, Any], arrays: list[Array]) -> bytes:
    """The length of the JSON, which is padded to whole floats, then that, then the arrays."""
    header = to_json(facts, inf_nan_mode="null")
    header += b" " * (-len(header) % 4)
    parts = (array.astype("<f4").tobytes() for array in arrays)
    return b"".join([len(header).to_bytes(4, "little"), header, *parts])


async def follow(socket: WebSocket, feeds: Mapping[str, Feed], wanted: str) -> None:
    """Answer each of a page's messages with the newest state. `record` and `stop` also act.

    Unless one of the feeds is `wanted`, the page leaves an idle one for one that has frames.
    """
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
    name, sent = wanted if wanted in feeds else next(iter(feeds)), None
    with suppress(WebSocketDisconnect):
        while (message := await socket.receive())["type"] == "websocket.receive":
            if wanted not in feeds and feeds[name].idle_s > _IDLE_S:
                name = min(feeds, key=lambda other: feeds[other].idle_s)
            feed = feeds[name]
            problem, asked_at = await _obey(message.get("text"), feed), time.monotonic()
            await asyncio.sleep(INTERVAL_S)
            while feed.snapshot.frame is sent and time.monotonic() < asked_at + _PULSE_S:
                await asyncio.sleep(INTERVAL_S / 4)
            snapshot = feed.snapshot
            facts, arrays = _frame(snapshot) if snapshot.frame is not sent else ({}, [])
            sent = snapshot.frame
            facts |= {**feed.state(snapshot), "models": list(feeds), "model": name}
            await socket.send_bytes(_message(facts | {"problem": problem}, arrays))


async def _obey(command: str | None, feed: Feed) -> str | None:
    tape = feed.snapshot.tape
    try:
        if tape and command in ("record", "stop"):
            await asyncio.to_thread(tape.start if command == "record" else tape.stop)
    except (SpcError, OSError) as error:
        return str(error)
    return None
