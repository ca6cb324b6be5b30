"""A guarded web server with the live page, in a thread of its own."""

import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from starlette.exceptions import HTTPException

from spc_hw.errors import SpcError
from spc_hw.serving.address import Address
from spc_hw.serving.feed import Feed, follow
from spc_hw.serving.guard import Guard, Refusal

MOST_BODY_BYTES = 2**23
MOST_MESSAGE_BYTES = 2**21
MOST_CONNECTIONS = 1000
_MOST_VIEWERS = 32
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/draw.js": ("draw.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def new_app(feeds: Mapping[str, Feed]) -> FastAPI:
    """An application with the page, which can watch any of `feeds`."""
    app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the network
    viewers: set[int] = set()
    for path, (name, kind) in _PAGE.items():
        app.get(path)(_file(name, kind))

    @app.websocket("/live")
    async def live(socket: WebSocket, model: str = "") -> None:
        if len(viewers) >= _MOST_VIEWERS:
            await socket.send_denial_response(Refusal(503, "Too many pages are open.").response())
            return
        viewers.add(id(socket))
        try:
            await follow(socket, feeds, model)
        finally:
            viewers.remove(id(socket))

    @app.exception_handler(HTTPException)
    async def no_such(_request: Request, error: HTTPException) -> Response:
        return Refusal(error.status_code, error.detail).response()

    @app.exception_handler(Refusal)
    async def refused(_request: Request, refusal: Refusal) -> Response:
        return refusal.response()

    return app


def _file(name: str, kind: str) -> Callable[[], Awaitable[Response]]:
    content = (Path(__file__).parent / "page" / name).read_bytes()

    async def send() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=kind)

    return send


class Site:
    """Serves from when it is made until it is closed."""

    def __init__(self, app: FastAPI, address: Address) -> None:
        listener = address.listen()
        self.url = address.url(listener.getsockname()[1])
        self._hint = "/#token=TOKEN" if address.token else "/"
        config = uvicorn.Config(
            Guard(app, address, _PAGE),
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
            ws="websockets-sansio",
            ws_max_size=MOST_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise SpcError("The web server could not start.")
            time.sleep(0.002)

    @property
    def page(self) -> str:
        """The page's address, with a blank for any token."""
        return self.url + self._hint

    def wait(self) -> None:
        """Until Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
