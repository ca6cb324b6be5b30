"""Where a server listens, and whom it answers."""

import socket
from ipaddress import ip_address
from typing import Self

from pydantic import Field, model_validator

from spc_hw.errors import SpcError
from spc_hw.settings import Settings

_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Address(Settings):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    """0 takes any that is free."""
    token: str | None = Field(None, repr=False)
    allow_host: list[str] = Field([])
    """Further names by which clients may ask for this computer."""

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        cure = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
        if self.token is None:
            if not is_loopback(self.host) or self.allow_host:
                raise ValueError(f"Serving other computers needs a token in SPC_TOKEN. {cure}")
        elif len(self.token) < _SHORTEST_TOKEN or not all("!" <= c <= "~" for c in self.token):
            raise ValueError(
                f"The token must be {_SHORTEST_TOKEN} or more ASCII characters, no spaces. {cure}"
            )
        return self

    def answers_to(self, name: str) -> bool:
        """Whether a request's Host may be `name`. A stranger's name could be made to point here."""
        if is_loopback(name) or name in (allowed.lower() for allowed in self.allow_host):
            return True
        if is_loopback(self.host):
            return False
        own = socket.gethostname().lower()
        try:
            return ip_address(name) is not None
        except ValueError:
            return name in (self.host.lower(), own, f"{own}.local")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=1024)
        except OSError as error:
            raise SpcError(
                f"Cannot listen on {self.host} port {self.port}: {error.strerror}. "
                "Choose another --host or --port."
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listener

    def url(self, port: int) -> str:
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{port}"
