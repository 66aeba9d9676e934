"""Wrapping functions for just as long as some tool is running."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_INHERITED = object()


class Patch(NamedTuple):
    """`wrapper` is called in place of `owner.name`, with the original as its first argument."""

    owner: Any
    name: str
    wrapper: Callable[..., Any]

    def replacement(self) -> Callable[..., Any]:
        original = getattr(self.owner, self.name)

        @functools.wraps(original)
        def patched(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            return self.wrapper(original, *arguments, **keywords)

        return patched


class Patches:
    def __init__(self, patches: Iterable[Patch]) -> None:
        self._patches = tuple(patches)
        self._lock = threading.Lock()
        self._users = 0
        self._replaced: list[tuple[Patch, object, object]] = []

    @contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._remove()

    def _apply(self) -> None:
        for patch in self._patches:
            replacement = patch.replacement()
            self._replaced.append(
                (patch, vars(patch.owner).get(patch.name, _INHERITED), replacement)
            )
            setattr(patch.owner, patch.name, replacement)

    def _remove(self) -> None:
        while self._replaced:
            patch, original, replacement = self._replaced.pop()
            if vars(patch.owner).get(patch.name) is not replacement:
                continue  # The tool has wrapped it in turn. Ours does nothing outside a run.
            if original is _INHERITED:
                delattr(patch.owner, patch.name)
            else:
                setattr(patch.owner, patch.name, original)
