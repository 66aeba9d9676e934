"""The broker: every call that a model makes to a tool passes through `Broker.call`."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.audit import AuditLog, CallRefused
from toolpen_runtime.broker.host_tools import Overrun, run_until
from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.broker.stops import Stop, current_stop
from toolpen_runtime.cell.values import BoundaryError, decode, encode
from toolpen_runtime.packs.pack_tool import PackTool
from toolpen_sdk.arguments import check_arguments
from toolpen_sdk.errors import (
    ToolArgumentError,
    ToolDefinitionError,
    ToolError,
    ToolpenError,
    suggestion,
)
from toolpen_sdk.text import shorten
from toolpen_sdk.tool import Tool

if TYPE_CHECKING:
    Approver = Callable[[str, dict[str, Any]], bool]
    Watcher = Callable[[Tool, Mapping[str, Any]], AbstractContextManager[object]]

_ERROR_LIMIT = 10_000
_MOST_CELLS_WARMED = 4  # A run that has more tool cells than this is unlikely to use them all.


class Broker:
    """Validates each call, asks for approval, keeps budgets and time limits, redacts secrets and writes the log.

    `max_calls` counts until `renew_budget`. `max_call_bytes` bounds a call's arguments, and its result.
    """

    def __init__(
        self,
        tools: Iterable[object],
        *,
        approve: Approver | None = None,
        audit_log: str | os.PathLike[str] | None = None,
        max_calls: int | None = None,
        max_call_bytes: int | None = None,
        watch: Watcher | None = None,
    ) -> None:
        self.tools = _by_name(tools)
        self.redactor = Redactor(pair for tool in self.tools.values() for pair in _secrets_of(tool))
        self._approve, self._watch = approve, watch
        self._log = None if audit_log is None else AuditLog(audit_log, self.redactor)
        self._max_calls = _checked_budget("max_calls", max_calls)
        self._max_call_bytes = _checked_budget("max_call_bytes", max_call_bytes)
        self._calls = 0
        self._counting = threading.Lock()
        self._asking = threading.Lock()

    def call(self, name: str, arguments: object, stop: Stop | None = None) -> Any:
        """Give a tool's result, or raise ToolArgumentError or ToolError with words meant for the model."""
        if not self._log:
            return self._call(name, arguments, stop)
        with self._log.call(name, arguments):
            return self._call(name, arguments, stop)

    def renew_budget(self) -> None:
        self._calls = 0

    def warm(self) -> None:
        """Start the tools' cells in the background."""
        one_of_each = {
            tool.group: tool for tool in self.tools.values() if isinstance(tool, PackTool)
        }
        for tool in list(one_of_each.values())[:_MOST_CELLS_WARMED]:
            tool.warm()

    def _call(self, name: str, arguments: Any, stop: Stop | None) -> Any:
        with self._counting:
            self._calls += 1
            if self._max_calls is not None and self._calls > self._max_calls:
                raise CallRefused(
                    f"`{name[:80]}` was not called: the budget of {self._max_calls:,} calls is spent."
                )
        if name not in self.tools:
            raise ToolArgumentError(
                f"There is no tool named `{name[:80]}`.{suggestion(name, list(self.tools))}"
            )
        tool = self.tools[name]
        with self._watch(tool, arguments) if self._watch else nullcontext():
            try:
                return self._call_tool(tool, arguments, stop)
            except Exception as error:
                # The cause is cut off where there are secrets, since a traceback would show its text.
                raise self._reworded(name, error) from (None if self.redactor.secrets else error)

    def _call_tool(self, tool: Tool, arguments: Any, stop: Stop | None) -> Any:
        self._check_size(tool, "its arguments are", arguments)
        if tool.spec.approval:
            # What is approved must be what is run, so the approver sees the arguments as repaired.
            arguments = check_arguments(tool.spec, arguments, patterns=False)
            self._seek_approval(tool, arguments, stop)
        if stop and stop.reason:
            raise ToolError(f"The tool `{tool.name}` was cancelled.")
        if isinstance(tool, PackTool) or not (stop or tool.spec.timeout):
            result = _invoke(tool, arguments, stop)
        else:
            with Stop(tool.spec.timeout, stop) as limit:
                try:
                    result = run_until(limit, lambda: _invoke(tool, arguments, limit))
                except Overrun:
                    if not limit.reason:
                        raise  # It is meant for a call that this one is a part of.
                    raise ToolError(f"The tool `{tool.name}` {limit.reason}.") from None
        self._check_size(tool, "its result is", result)
        is_clean = (
            isinstance(tool, PackTool) and tool.group.redactor.secrets == self.redactor.secrets
        )
        return result if is_clean else self._redacted(result)

    def _seek_approval(self, tool: Tool, arguments: dict[str, Any], stop: Stop | None) -> None:
        if not self._approve:
            raise CallRefused(
                f"`{tool.name}` needs approval, and there is nobody to ask. The agent's owner must pass `approve=`."
            )
        with stop.paused() if stop else nullcontext(), self._asking:
            try:
                verdict: object = self._approve(tool.name, dict(arguments))
            except Exception as error:
                raise CallRefused(
                    f"`{tool.name}` was not called, as asking for approval failed: {error}"
                ) from error
            if hasattr(verdict, "__await__"):
                import asyncio

                verdict = asyncio.run(_awaited(verdict))
        # Only a plain yes will do: the text "no" is true as well.
        if verdict is not True:
            raise CallRefused(f"The call to `{tool.name}` was not approved. Do not try it again.")

    def _check_size(self, tool: Tool, subject: str, value: object) -> None:
        if self._max_call_bytes is not None and (size := _size(value)) > self._max_call_bytes:
            raise CallRefused(
                f"The call to `{tool.name}` was refused: {subject} about {size:,} bytes, "
                f"over the limit of {self._max_call_bytes:,}."
            )

    def _redacted(self, result: object) -> object:
        if not self.redactor.secrets:
            return result
        try:
            data = decode(encode(result))
        except BoundaryError:
            data = str(result)
        # A host tool's own object is kept unless a secret is in it.
        clean = self.redactor.value(data)
        return result if clean == data else clean

    def _reworded(self, name: str, error: Exception) -> ToolpenError:
        kind = next(
            (kind for kind in (ToolArgumentError, CallRefused) if isinstance(error, kind)), None
        )
        if kind or isinstance(error, ToolError):
            message = str(error)
        elif isinstance(error, ToolpenError):
            message = f"The tool `{name}` failed: {error}"
        else:
            message = f"The tool `{name}` failed: {type(error).__name__}: {error}".removesuffix(
                ": "
            )
        return (kind or ToolError)(shorten(self.redactor.message(message), _ERROR_LIMIT))


def _invoke(tool: Tool, arguments: Any, stop: Stop | None) -> object:
    token = current_stop.set(stop)
    try:
        return tool.invoke(arguments)
    except SystemExit as error:
        raise ToolError(
            f"The tool `{tool.name}` failed: it tried to exit with {error.code!r}."
        ) from None
    finally:
        current_stop.reset(token)


async def _awaited(verdict: Any) -> object:
    return await verdict


def _by_name(tools: Iterable[object]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for given in tools.values() if isinstance(tools, Mapping) else tools:
        if isinstance(given, Tool):
            tool = given
        else:
            from toolpen_sdk.adapters import as_tool

            tool = as_tool(given)
        if tool.name == "final_answer":
            raise ToolDefinitionError(
                "A tool named `final_answer` would hide the way to end a run. Rename it."
            )
        if named.setdefault(tool.name, tool) is not tool:
            raise ToolDefinitionError(
                f"Two tools are named `{tool.name}`, so one would hide the other. Leave one out."
            )
    return named


def _secrets_of(tool: Tool) -> Iterable[tuple[str, str]]:
    if isinstance(tool, PackTool):
        return tool.group.redactor.secrets
    return [(name, os.environ[name]) for name in tool.grants.secrets if name in os.environ]


def _checked_budget(name: str, value: int | None) -> int | None:
    if value is not None and (type(value) is not int or value < 0):
        raise ToolpenError(f"`{name}` must be a whole number, or None for no limit, not {value!r}.")
    return value


def _size(value: object) -> int:
    """Give the size of a value as JSON."""
    import json

    try:
        text = json.dumps(encode(value), ensure_ascii=False, separators=(",", ":"))
    except BoundaryError:
        text = str(value)
    return len(text.encode(errors="replace"))
