"""Decoders over HTTP, and the live page. Only `client` and `tensors` work with no `serve` extra."""

NEEDED = ("fastapi", "uvicorn", "websockets", "prometheus_client")
