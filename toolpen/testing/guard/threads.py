"""Keeping the watch on work that a tool hands to another thread."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import current, under


def _start(original: Callable[..., Any], thread: threading.Thread) -> Any:
    if (watch := current.get()) and watch.origin():
        thread.run = partial(under, watch, thread.run)  # type: ignore[method-assign]
    return original(thread)


def _submit(
    original: Callable[..., Any], pool: Any, function: Any, /, *arguments: Any, **keywords: Any
) -> Any:
    # The watch goes with the job and not with the pool's thread, which may serve the test next.
    return under(
        None, original, pool, partial(under, current.get(), function), *arguments, **keywords
    )


PATCHES = (Patch(threading.Thread, "start", _start), Patch(ThreadPoolExecutor, "submit", _submit))
