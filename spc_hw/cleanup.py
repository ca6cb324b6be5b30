"""Leaving devices stopped, whatever happens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stopping(*steps: Callable[[], None]) -> Iterator[None]:
    """After the block, take every step, even if some fail. The first error is the one raised.

    An unplugged device cannot be stopped either, and that must not hide why the run ended.
    """
    failed = False
    try:
        yield
    except Exception:
        failed = True
        raise
    finally:
        errors = []
        for step in steps:
            try:
                step()
            except Exception as error:
                errors.append(error)
        if errors and not failed:
            raise errors[0]
