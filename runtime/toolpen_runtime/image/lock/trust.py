"""Whether a project may have its build backends run outside a sandbox. By default it may not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_trusted: ContextVar[bool] = ContextVar("is_trusted", default=False)


@contextmanager
def trusting(condition: bool = True) -> Iterator[None]:
    """Treat the project as the user's own within the block, if the condition holds."""
    token = _is_trusted.set(condition or is_trusted())
    try:
        yield
    finally:
        _is_trusted.reset(token)


def is_trusted() -> bool:
    return _is_trusted.get()
