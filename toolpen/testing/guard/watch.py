"""One run of a tool under the guard, and whose doing an action during that run is."""

import linecache
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_sdk.errors import GrantError

# What these do while a tool runs is bookkeeping, such as capturing output or measuring coverage.
_MACHINERY = frozenset(
    {"_pytest", "pluggy", "coverage", "hypothesis", "linecache", "weakref"}
    | {"bdb", "pdb", "debugpy", "_pydevd_bundle"}
)
_CALLERS = ("toolpen_sdk.tool", "toolpen.testing.foreign")

current: ContextVar["Watch | None"] = ContextVar("toolpen_watch", default=None)


@dataclass(frozen=True)
class Origin:
    """Where an action of a tool came from."""

    frame: FrameType | None
    """The innermost frame of the pack's code, if there is one."""
    through: frozenset[str] = frozenset()
    """The top-level modules between that frame and the action."""

    @property
    def is_direct(self) -> bool:
        """Whether the pack's own code did it, with no third-party library between."""
        return self.frame is not None and self.through <= sys.stdlib_module_names


@dataclass(frozen=True)
class Watch:
    pack: PackUnderTest
    tool: FoundTool
    problems: list[str]
    thread: int = field(default_factory=threading.get_ident)
    task: Any = field(default_factory=lambda: _current_task())

    def origin(self) -> Origin | None:
        """Return the origin of the action under way, or None if it is a test's or an import's."""
        through: set[str] = set()
        for frame in _stack(sys._getframe(1)):
            module, path = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
            top = module.partition(".")[0]
            if self.pack.owns(path):
                return Origin(frame, frozenset(through))
            is_librarys_tool = module in _CALLERS and through - sys.stdlib_module_names
            if module == "asyncio.events" or is_librarys_tool:
                break  # The work begins here. Whoever is further out only set it going.
            is_import = path.startswith("<frozen importlib")
            if top in _MACHINERY or is_import or self.pack.is_test_code(path):
                return None
            if top not in ("toolpen", "toolpen_sdk") and path != "<string>":
                through.add(top)
        return Origin(None, frozenset(through))

    def refuse(self, origin: Origin, action: str, remedy: str) -> NoReturn:
        """Stop the action, and note it too, since the tool or its test may well catch the error."""
        frame = origin.frame or next(
            (f for f in self._waiting() if self.pack.owns(f.f_code.co_filename)), None
        )
        path, line = (frame.f_code.co_filename, frame.f_lineno) if frame else self.tool.location
        lines = [f"{self.pack.shown(path)}:{line}: the tool `{self.tool.name}` {action}"]
        source = linecache.getline(path, line).strip()
        if source:
            lines.append(f"    {source}")
        problem = "\n".join([*lines, remedy])
        self.problems.append(problem)
        raise GrantError(problem)

    def remedy(self, grant: str, value: str) -> str:
        if self.tool.is_foreign:
            setting = value.replace('": ', '" = ')
            table = f"[tool.toolpen.tools.{self.tool.name}]"
            return f"Add `{grant} = {setting}` under {table} in pyproject.toml."
        return f"Add {grant}={value} to its grants."

    def _waiting(self) -> Iterator[FrameType]:
        """Yield the frames, innermost first, in which the tool waits for a task or a thread."""
        yield from self._suspended()
        yield from _stack(sys._current_frames().get(self.thread))
        # It may have been running at the first look, and have stopped before the second.
        yield from self._suspended()

    def _suspended(self) -> list[FrameType]:
        frames = []
        awaited = self.task.get_coro() if self.task else None
        while frame := getattr(awaited, "cr_frame", None):
            frames.append(frame)
            awaited = getattr(awaited, "cr_await", None)
        return frames[::-1]


def under(
    watch: Watch | None, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> Any:
    token = current.set(watch)
    try:
        return function(*arguments, **keywords)
    finally:
        current.reset(token)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _current_task() -> Any:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        return None
