"""`spc serve`."""

import os
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from spc_hw.cli.flags import (
    AllowHost,
    DecoderNoise,
    Host,
    Method,
    Port,
    Provider,
    Threads,
    address_of,
)
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.errors import SpcError, require_extra
from spc_hw.progress import console
from spc_hw.serving import NEEDED
from spc_hw.serving.description import model_name


def serve(
    patterns: Annotated[
        list[str] | None,
        typer.Option(help="A pattern file or shipped set. May repeat. [default: natural64]"),
    ] = None,
    decoder: Method = None,
    decoder_noise: DecoderNoise = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_host: AllowHost = None,
    provider: Provider = "cpu",
    threads: Threads = 1,
) -> None:
    """Serve decoders by the Open Inference Protocol and a WebSocket, with a live page."""
    address = address_of(host, port, allow_host)
    require_extra("serve", "Serving", *NEEDED)

    from spc_hw.serving import server

    decoders: dict[str, Decoder] = {}
    for source in patterns or ["natural64"]:
        if (name := model_name(source)) in decoders:
            raise SpcError(f"Two of the files would be served as {name}. Rename one.")
        decoders[name] = load_decoder(
            source, decoder, noise=decoder_noise, threads=threads, provider=provider
        )
    workers = max((os.cpu_count() or 1) // (threads or 1), 1)
    with threadpool_limits(threads, "blas"), server.serve(decoders, address, workers) as site:
        console.print(f"Serving {', '.join(decoders)} at {site.page}")
        site.wait()
