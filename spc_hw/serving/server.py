"""The routes of `spc serve`: the Open Inference Protocol, streams and metrics."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import HTTPConnection

from spc_hw.decoding import HASH_KEY, Decoder
from spc_hw.serving.address import Address
from spc_hw.serving.description import VERSION, configuration, metadata
from spc_hw.serving.guard import Refusal
from spc_hw.serving.inference import Inference
from spc_hw.serving.models import Model, most_frames
from spc_hw.serving.site import Site, new_app
from spc_hw.serving.stream import stream
from spc_hw.serving.workers import Workers


def serve(
    decoders: Mapping[str, Decoder], address: Address | None = None, workers: int | None = None
) -> Site:
    """Start serving, in the background. `workers` threads decode: by default one for each core."""
    pool = Workers(workers or os.cpu_count() or 1)
    models = {name: Model(name, decoder, pool) for name, decoder in decoders.items()}
    app = new_app({name: model.feed for name, model in models.items()})
    _add_models(app, models, pool)
    about = {
        "name": "spc-hw",
        "version": version("spc-hw"),
        "extensions": ["binary_tensor_data", "model_configuration"],
    }

    @app.get("/v2")
    async def server_metadata() -> dict[str, Any]:
        return about

    @app.get("/v2/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @app.get("/v2/health/ready")
    async def ready() -> dict[str, bool]:
        return {"ready": True}

    @app.post("/v2/repository/index")
    async def index() -> list[dict[str, str]]:
        return [{"name": name, "version": VERSION, "state": "READY"} for name in models]

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(pool.registry), media_type=CONTENT_TYPE_LATEST)

    return Site(app, address or Address())


def _add_models(app: FastAPI, models: Mapping[str, Model], pool: Workers) -> None:
    def find(request: HTTPConnection) -> Model:
        name = request.path_params["name"]
        if name not in models or request.path_params.get("version", VERSION) != VERSION:
            raise Refusal(
                404, f"There is no such model. Version {VERSION} of each: {', '.join(models)}."
            )
        return models[name]

    async def model_metadata(request: Request) -> dict[str, Any]:
        return metadata(find(request).name, find(request).decoder)

    async def model_ready(request: Request) -> dict[str, Any]:
        return {"name": find(request).name, "ready": True}

    async def model_configuration(request: Request) -> dict[str, Any]:
        model = find(request)
        return configuration(model.name, model.decoder, most_frames(model.decoder))

    async def model_stream(socket: WebSocket, rows: int = 0, columns: int = 0) -> None:
        try:
            model = find(socket)
            model.check_hash(socket.query_params.get(HASH_KEY))
            decoder = model.decoder
            if rows or columns:
                decoder = model.decoder_for((rows, columns, decoder.patterns.input_shape[-1]))
            with pool.streams.take():
                await stream(socket, model, decoder)
        except Refusal as refusal:
            pool.refusals.labels(refusal.status).inc()
            await socket.send_denial_response(refusal.response())

    for path in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        app.router.add_route(f"{path}/infer", Inference(find, pool), ["POST"])  # type: ignore[arg-type]
        app.get(path)(model_metadata)
        app.get(f"{path}/ready")(model_ready)
        app.get(f"{path}/config")(model_configuration)
        app.websocket(f"{path}/stream")(model_stream)
