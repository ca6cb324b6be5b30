"""Ctrl-C between steps, and not in the middle of one."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first KeyboardInterrupt that a signal would raise sets the event instead."""
    requested = threading.Event()
    in_charge = threading.current_thread() is threading.main_thread()
    current = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if in_charge}
    handlers = {number: handler for number, handler in current.items() if callable(handler)}

    def defer(number: int, frame: FrameType | None) -> None:
        try:
            handlers[signal.Signals(number)](number, frame)
        except KeyboardInterrupt:
            if requested.is_set():
                raise
            requested.set()

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield requested
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
