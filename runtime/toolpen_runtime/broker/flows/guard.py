"""Keeping track of what a conversation has read, and holding the calls that could then do harm."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from toolpen_runtime.broker.flows.links import Links
from toolpen_sdk.access.powers import Powers, powers_of

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

T = TypeVar("T")

MAX_LINK_CHOICES = 4
"""How many links the model may pick unasked. Each pick can tell a stranger a few bits."""


class Conversation:
    """What the model has seen. An agent shares this with those that it manages."""

    def __init__(self) -> None:
        self.outside: str | None = None
        """The first tool that brought outside text."""
        self.private: str | None = None
        """The first tool that brought private data."""
        self.task = ""
        """All that the user has written."""
        self.links = Links()
        self.sources: set[str] = set()
        """The places that outside text was read from, where a stranger may be reading too."""
        self.fetched: set[str] = set()
        self.choices = 0
        self.lock = threading.Lock()


_calling: ContextVar[Conversation | None] = ContextVar("calling", default=None)


class FlowGuard:
    """Applies the rule to one agent, session or MCP client. When disabled, it only keeps track."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self._conversation = Conversation()
        self._deferred: list[Callable[[], None]] | None = None

    def reset(self) -> None:
        self._conversation = Conversation()

    def begin(self, texts: Iterable[str]) -> None:
        """Take the words of a new task. Inside a tool call they are a model's, and name nobody."""
        own, caller = self._conversation, _calling.get()
        if caller is None:
            own.task = "\n".join([own.task, *texts])
            own.links.add_from_task(own.task)
            return
        caller.outside = caller.outside or own.outside
        caller.private = caller.private or own.private
        self._conversation = caller

    def check(self, spec: ToolSpec, arguments: object) -> str | None:
        """Return why a call needs approval, or None if it does not."""
        seen = self._conversation
        if not (self.enabled and seen.outside):
            return None
        powers = powers_of(spec.grants, spec.hints)
        misled = f"`{seen.outside}` brought outside text, which may have misled the model"
        if powers.destructive:
            return f"`{spec.name}` is destructive, and {misled}."
        # A tool that can both read private data and send needs no earlier call to leak it.
        private = seen.private or (spec.name if powers.private else None)
        if not (powers.sends and private):
            return None
        with seen.lock:
            doubt = _doubt(seen, spec, powers, arguments)
        if doubt is None:
            return None
        return f"`{spec.name}` could send out private data from `{private}`: {misled}, and {doubt}."

    def run(self, spec: ToolSpec, arguments: object, call: Callable[[], T]) -> T:
        """Make a call and note what it brought. An error's text counts as much as a result."""
        seen, powers = self._conversation, powers_of(spec.grants, spec.hints)
        result = None
        if seen.outside or seen.private:
            with seen.lock:
                seen.links.note_arguments(spec, arguments, seen.task)
        token = _calling.set(seen)
        try:
            result = call()
            return result
        finally:
            _calling.reset(token)
            self._when_read(lambda: _note(seen, spec, powers, arguments, result))

    @contextmanager
    def one_reply(self) -> Iterator[None]:
        """Judge calls that were written together by what was known then, whichever ends first."""
        deferred = self._deferred = []
        try:
            yield
        finally:
            self._deferred = None
            for note in deferred:
                note()

    def _when_read(self, note: Callable[[], None]) -> None:
        deferred = self._deferred
        if deferred is not None:
            deferred.append(note)
        if self._deferred is None:
            note()


def _note(
    seen: Conversation, spec: ToolSpec, powers: Powers, arguments: object, result: object
) -> None:
    with seen.lock:
        if powers.outside:
            seen.outside = seen.outside or spec.name
        if powers.private:
            seen.private = seen.private or spec.name
        if powers.outside:
            from toolpen_runtime.broker.flows.destinations import places_read

            seen.sources |= places_read(spec, arguments, sends=powers.sends)
        # A link is harmless if it was made before there was anything to put in it.
        if not seen.private:
            seen.links.add_from_result(result)
        elif powers.outside or powers.private:
            seen.links.add_unless_dictated(result, arguments)


def _doubt(seen: Conversation, spec: ToolSpec, powers: Powers, arguments: object) -> str | None:
    """Return what a stranger could have chosen or could gain in a call that sends."""
    from toolpen_runtime.broker.flows.destinations import Call

    if not isinstance(arguments, Mapping):
        return "its arguments have no names"
    call = Call(spec, arguments, seen.task)
    may_only_read = spec.hints.read_only
    if may_only_read is None:
        may_only_read = powers.outside and not powers.private
    links = call.fetched_links() if may_only_read else None
    if links is None:
        return call.doubt_about_recipients(seen.links, seen.sources)
    if not all(link in seen.links for link in links):
        return "no earlier result or task gave this link whole"
    # Following one of the task's links, once, is no choice of the model's.
    free = {link for link in links if seen.links.is_in_task(link)} - seen.fetched
    choices = max(len(links), 1) - len(free)
    if seen.choices + choices > MAX_LINK_CHOICES:
        return f"the choice of more than {MAX_LINK_CHOICES} links could spell something out"
    seen.choices += choices
    seen.fetched.update(links)
    return None
