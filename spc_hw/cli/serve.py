"""`spc serve`."""

import os
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from spc_hw.cli.decoders import DecoderFlags
from spc_hw.cli.expanding import with_flags
from spc_hw.cli.flags import AllowHost, Host, Port, address_of
from spc_hw.decoding import Decoder
from spc_hw.errors import SpcError, require_extra
from spc_hw.patterns import load_patterns
from spc_hw.progress import console
from spc_hw.serving import NEEDED
from spc_hw.serving.description import model_name


@with_flags()
def serve(
    patterns: Annotated[
        list[str] | None,
        typer.Option(help="A pattern file or shipped set. May repeat. [default: natural64]"),
    ] = None,
    *,
    decoder: DecoderFlags,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_host: AllowHost = None,
) -> None:
    """Serve decoders by the Open Inference Protocol and a WebSocket, with a live page."""
    if decoder.remote:
        raise SpcError("A server decodes by itself. Leave the URL out of --decoder.")
    threads = decoder.threads or 1
    decoder = decoder.model_copy(update={"threads": threads})
    address = address_of(host, port, allow_host)
    require_extra("serve", "Serving", *NEEDED)

    from spc_hw.serving import server

    decoders: dict[str, Decoder] = {}
    for source in patterns or ["natural64"]:
        if (name := model_name(source)) in decoders:
            raise SpcError(f"Two of the files would be served as {name}. Rename one.")
        decoders[name] = decoder.load(load_patterns(source))
    workers = max((os.cpu_count() or 1) // threads, 1)
    with threadpool_limits(threads, "blas"), server.serve(decoders, address, workers) as site:
        console.print(f"Serving {', '.join(decoders)} at {site.page}")
        site.wait()
