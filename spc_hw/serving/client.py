"""A decoder that runs on a server."""

import http.client
import json
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from spc_hw.arrays import Floats
from spc_hw.decoding import HASH_KEY, Decoder
from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet
from spc_hw.serving import tensors
from spc_hw.serving.description import INPUT

_PATIENCE_S, _PAUSE_S = 10.0, 0.05
_MODELS = "/v2/models/"


class RemoteDecoder(Decoder):
    """The model for these patterns at `url`, which may end in `/v2/models/NAME` to choose one."""

    pixels_at_once = 2**18

    def __init__(self, patterns: PatternSet, url: str, token: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            kind = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
            self._connection = kind[parts.scheme](
                parts.hostname or "", parts.port, timeout=_PATIENCE_S
            )
        except (KeyError, ValueError, http.client.InvalidURL) as error:
            raise SpcError("A server's address must be like http://127.0.0.1:8000.") from error
        if token and not (token.isascii() and token.isprintable()):
            raise SpcError("The token must be plain ASCII text.")
        self._server = f"The server at {parts.netloc.rpartition('@')[2]}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._root, _, name = quote(parts.path.rstrip("/"), "/%").partition(_MODELS)
        try:
            name, model = self._find(patterns, name)
            facts = _facts(model)
            (output,) = model["output"]
            classes = json.loads(facts["class_names"]) if output["name"] == "logits" else None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise SpcError(f"{self._server} does not describe a decoder ({error!r}).") from error
        meta = patterns.meta.model_copy(update={"tuned_with": facts.get("tuned_with")})
        super().__init__(PatternSet(patterns.operator, None, meta))
        if classes:
            self.class_names, self.output_shape = classes, (len(classes),)
        self._path = f"{_MODELS}{name}/infer"

    def _find(self, patterns: PatternSet, wanted: str) -> tuple[str, dict[str, Any]]:
        names = (
            [wanted]
            if wanted
            else [quote(m["name"]) for m in self._ask("/v2/repository/index", b"")]
        )
        models = {name: self._ask(f"{_MODELS}{name}/config") for name in names}
        fitting = [name for name in names if _facts(models[name]).get(HASH_KEY) == patterns.hash]
        if not fitting:
            raise SpcError(
                f"{self._server} has no decoder for these patterns among {', '.join(names)}. "
                "Give both sides the same pattern file."
            )
        if len(fitting) > 1:
            raise SpcError(
                f"{self._server} has {' and '.join(fitting)} for these patterns. "
                f"End its address in {_MODELS}{fitting[0]} to choose."
            )
        return fitting[0], models[fitting[0]]

    def _ask(self, path: str, body: bytes | None = None) -> Any:
        return json.loads(self._send(path, body, {})[0])

    def _send(
        self, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[bytes, str | None]:
        """Decoding changes nothing, so a request that met a closed or busy server is repeated."""
        deadline, again = time.monotonic() + _PATIENCE_S, True
        while True:
            try:
                method = "GET" if body is None else "POST"
                self._connection.request(method, self._root + path, body, self._headers | headers)
                response = self._connection.getresponse()
                content = response.read()
            except (OSError, http.client.HTTPException) as error:
                self._connection.close()
                if not (again and isinstance(error, ConnectionError)):
                    raise SpcError(f"{self._server} does not answer: {error}") from error
                again = False
                continue
            if response.status == 200:
                return content, response.getheader(tensors.HEADER_LENGTH)
            if response.status != 503 or time.monotonic() > deadline:
                reason = response.reason
                with suppress(ValueError, KeyError, TypeError):
                    reason = json.loads(content)["error"]
                raise SpcError(f"{self._server} answered {response.status}: {reason}")
            again = True
            time.sleep(_PAUSE_S)

    def _decode(self, batch: Floats) -> Floats:
        parameters = {HASH_KEY: self.patterns.hash, "binary_data_output": True}
        values = batch.reshape(-1, *self.patterns.input_shape)
        message = tensors.write("inputs", INPUT, values, True, parameters=parameters)
        return tensors.read_response(*self._send(self._path, *message))

    def close(self) -> None:
        self._connection.close()


def _facts(model: dict[str, Any]) -> dict[str, str]:
    return {key: value["string_value"] for key, value in model.get("parameters", {}).items()}
