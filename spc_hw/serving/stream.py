"""A stream of frames over a WebSocket. docs/serving.md defines its messages."""

import asyncio
from contextlib import suppress

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, unusable
from spc_hw.serving.guard import Refusal
from spc_hw.serving.models import Model, frames_per_turn

_NUMBER_BYTES = 8


async def stream(socket: WebSocket, model: Model, decoder: Decoder) -> None:
    """Answer each message, in order. Those that have piled up are decoded together.

    Only one turn's worth is read ahead, so a client that is too fast is held back and loses none.
    """
    await socket.accept()
    inbox: asyncio.Queue[bytes | None] = asyncio.Queue(frames_per_turn(decoder))
    size = _NUMBER_BYTES + 4 * decoder.patterns.count

    async def read() -> None:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await inbox.put((message.get("bytes") or b"")[: size + 1])
        await inbox.put(None)

    reader = asyncio.create_task(read())
    try:
        with suppress(WebSocketDisconnect):
            while True:
                waiting = [await inbox.get(), *(inbox.get_nowait() for _ in range(inbox.qsize()))]
                if waiting[-1] is None:
                    return
                await _answer(socket, model, decoder, [m for m in waiting if m is not None])
    finally:
        reader.cancel()


async def _answer(socket: WebSocket, model: Model, decoder: Decoder, messages: list[bytes]) -> None:
    frames = [_read(message, decoder.patterns.count) for message in messages]
    good = [frame for frame in frames if not isinstance(frame, str)]
    results: list[Floats | str] = []
    try:
        results += [*await model.decode(decoder, np.array(good))] if good else []
    except Refusal as refusal:
        results += [str(refusal)] * len(good)
    in_turn = iter(results)
    for message, frame in zip(messages, frames, strict=True):
        number, answer = message[:_NUMBER_BYTES], frame if isinstance(frame, str) else next(in_turn)
        if isinstance(answer, str):
            await socket.send_json({"frame": int.from_bytes(number, "little"), "error": answer})
        else:
            await socket.send_bytes(number + answer.astype("<f4", copy=False).tobytes())


def _read(message: bytes, count: int) -> Floats | str:
    """The measurements, or what is wrong with them."""
    if len(message) != _NUMBER_BYTES + 4 * count:
        return f"A message is binary: {_NUMBER_BYTES} bytes of frame number and {count} float32."
    values = np.frombuffer(message, "<f4", offset=_NUMBER_BYTES)
    return unusable(values) or values
