"""One inference request over HTTP, from its first byte to the last of its answer."""

import asyncio
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from spc_hw.decoding import HASH_KEY
from spc_hw.errors import SpcError
from spc_hw.serving import tensors
from spc_hw.serving.description import INPUT, VERSION, output_name
from spc_hw.serving.guard import Refusal
from spc_hw.serving.models import Model, check_frames
from spc_hw.serving.site import MOST_BODY_BYTES
from spc_hw.serving.workers import Workers

PATIENCE_S = 10.0
"""For a body to arrive, and for each piece of an answer to be taken."""
_PIECE_BYTES = 2**18
_SMALL_BYTES = 2**16
_JSON_BYTES_PER_VALUE = 56  # as a list of floats, and as text


class Inference:
    """An ASGI application of its own, as its memory counts until the client has the answer."""

    def __init__(self, find: Callable[[Request], Model], pool: Workers) -> None:
        self._find, self._pool = find, pool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with ExitStack() as held, suppress(ClientDisconnect, TimeoutError):
            try:
                body, headers = await self._answer(Request(scope, receive), held)
            except SpcError as error:
                refusal = error if isinstance(error, Refusal) else Refusal(400, str(error))
                self._pool.refusals.labels(refusal.status).inc()
                await refusal.response()(scope, receive, send)
                return
            headers["Content-Length"] = str(len(body))
            listed = [(key.encode(), value.encode()) for key, value in headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": listed})
            for start in range(0, len(body), _PIECE_BYTES):
                end = start + _PIECE_BYTES
                piece = {"body": body[start:end], "more_body": end < len(body)}
                async with asyncio.timeout(PATIENCE_S):
                    await send({"type": "http.response.body", **piece})

    async def _answer(self, request: Request, held: ExitStack) -> tuple[bytes, dict[str, str]]:
        model, pool = self._find(request), self._pool
        body = await self._read(request, held)
        with pool.requests.take():
            arguments = body, request.headers.get(tensors.HEADER_LENGTH)
            message, values = (
                tensors.read_request(*arguments)
                if len(body) < _SMALL_BYTES
                else await pool.run(tensors.read_request, *arguments)
            )
            model.check_hash(message.parameters.get(HASH_KEY))
            output = output_name(model.decoder)
            if message.inputs[0].name != INPUT or any(o.name != output for o in message.outputs):
                raise Refusal(400, f"{model.name} maps '{INPUT}' to '{output}'.")
            decoder = model.decoder_for(values.shape[1:])
            frames, binary = values.reshape(len(values), -1), message.wants_binary
            check_frames(decoder, frames)
            size = len(frames) * math.prod(decoder.output_shape)
            held.enter_context(pool.memory.take(size * (8 if binary else _JSON_BYTES_PER_VALUE)))
            results = await model.decode(decoder, frames)
            fields = {"model_name": model.name, "model_version": VERSION}
            fields |= {} if message.id is None else {"id": message.id}

            def write() -> tuple[bytes, dict[str, str]]:
                return tensors.write("outputs", output, results, binary, **fields)

            return write() if binary else await pool.run(write)

    async def _read(self, request: Request, held: ExitStack) -> bytes:
        """Only bytes that have come count, so a slow client takes nothing from the others."""
        too_large = Refusal(413, f"A request may have {MOST_BODY_BYTES >> 20} MiB at most.")
        if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
            raise too_large
        if request.headers.get("content-encoding", "identity") != "identity":
            raise Refusal(415, "Send the request without compression.")
        body = bytearray()
        try:
            async with asyncio.timeout(PATIENCE_S):
                async for piece in request.stream():
                    if len(body) + len(piece) > MOST_BODY_BYTES:
                        raise too_large
                    held.enter_context(self._pool.memory.take(2 * len(piece)))
                    body += piece
        except TimeoutError as error:
            raise Refusal(408, f"The request did not arrive within {PATIENCE_S:g} s.") from error
        return bytes(body)
