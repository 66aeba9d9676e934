"""The grant guard: while a tool runs under test, what it has not declared is refused.

It finds mistakes, and is no sandbox: C code and child processes go unseen.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from toolpen.testing.guard import environment, files, imports, network, threads
from toolpen.testing.guard.patches import Patches
from toolpen.testing.guard.watch import Watch, current

_PATCHES = Patches(
    patch for module in (imports, environment, network, threads) for patch in module.PATCHES
)


@contextmanager
def guarding(watch: Watch) -> Iterator[None]:
    _listen()
    token = current.set(watch)
    try:
        with _PATCHES.applied():
            yield
    finally:
        current.reset(token)


@cache
def _listen() -> None:
    sys.addaudithook(files.audit)  # Once only, as a hook cannot be removed.
