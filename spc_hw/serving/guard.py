"""The checks that every request passes before anything else looks at it."""

from collections.abc import Collection
from contextlib import suppress
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from spc_hw.errors import SpcError
from spc_hw.serving.address import Address

TOKEN_PROTOCOL = "token."
"""A browser cannot set a WebSocket's headers, so it offers this and the token in hex."""


class Refusal(SpcError):
    """A request that gets an HTTP error."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
        return JSONResponse({"error": str(self)}, self.status, headers.get(self.status))


class Guard:
    def __init__(self, app: ASGIApp, address: Address, public: Collection[str]) -> None:
        """The `public` paths, which hold no data, need no token."""
        self._app, self._address, self._public = app, address, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(scope)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host, name = headers.get("host", "").lower(), None
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname
        if not name or "@" in host or not self._address.answers_to(name):
            raise Refusal(403, "The Host header is not a name of this server. See --allow-host.")
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            raise Refusal(403, "The request came from a page of another Origin.")
        token = self._address.token
        if token is None or (scope["type"] == "http" and scope["path"] in self._public):
            return
        offered = [headers.get("authorization", ""), *scope.get("subprotocols", ())]
        valid = [f"Bearer {token}", TOKEN_PROTOCOL + token.encode().hex()]
        if not any(compare_digest(a.encode(), b.encode()) for a in offered for b in valid):
            raise Refusal(401, "Send this server's token, as 'Authorization: Bearer TOKEN'.")
