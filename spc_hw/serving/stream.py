"""A stream of frames over a WebSocket. docs/serving.md defines its messages."""

import asyncio

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, unusable
from spc_hw.serving.guard import Refusal
from spc_hw.serving.models import Model, frames_per_turn

Answer = bytes | dict[str, object]
_NUMBER_BYTES = 8
_TURNS_AT_ONCE = 2
"""One is decoded while the other is sent."""


async def stream(socket: WebSocket, model: Model, decoder: Decoder) -> None:
    """Answer each message, in order. Those that have piled up are decoded together.

    Only a few turns' worth is read ahead, so a client that is too fast is held back and loses none.
    """
    await socket.accept()
    inbox: asyncio.Queue[bytes] = asyncio.Queue(frames_per_turn(decoder))
    turns: asyncio.Queue[asyncio.Task[list[Answer]]] = asyncio.Queue()
    room, size = asyncio.Semaphore(_TURNS_AT_ONCE), _NUMBER_BYTES + 4 * decoder.patterns.count

    async def read() -> None:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await inbox.put((message.get("bytes") or b"")[: size + 1])
        raise WebSocketDisconnect

    async def decode() -> None:
        while await room.acquire():
            waiting = [await inbox.get(), *(inbox.get_nowait() for _ in range(inbox.qsize()))]
            turns.put_nowait(tasks.create_task(_answers(model, decoder, waiting)))

    async def send() -> None:
        while turn := await turns.get():
            for answer in await turn:
                await (
                    socket.send_bytes(answer)
                    if isinstance(answer, bytes)
                    else socket.send_json(answer)
                )
            room.release()

    try:
        async with asyncio.TaskGroup() as tasks:
            for part in (read, decode, send):
                tasks.create_task(part())
    except* WebSocketDisconnect:
        pass


async def _answers(model: Model, decoder: Decoder, messages: list[bytes]) -> list[Answer]:
    frames = [_read(message, decoder.patterns.count) for message in messages]
    good = [frame for frame in frames if not isinstance(frame, str)]
    results: list[Floats | str] = []
    try:
        results += [*await model.decode(decoder, np.array(good))] if good else []
    except Refusal as refusal:
        results += [str(refusal)] * len(good)
    in_turn = iter(results)
    answers: list[Answer] = []
    for message, frame in zip(messages, frames, strict=True):
        number, result = message[:_NUMBER_BYTES], frame if isinstance(frame, str) else next(in_turn)
        if isinstance(result, str):
            answers.append({"frame": int.from_bytes(number, "little"), "error": result})
        else:
            answers.append(number + result.astype("<f4", copy=False).tobytes())
    return answers


def _read(message: bytes, count: int) -> Floats | str:
    """The measurements, or what is wrong with them."""
    if len(message) != _NUMBER_BYTES + 4 * count:
        return f"A message is binary: {_NUMBER_BYTES} bytes of frame number and {count} float32."
    values = np.frombuffer(message, "<f4", offset=_NUMBER_BYTES)
    return unusable(values) or values
