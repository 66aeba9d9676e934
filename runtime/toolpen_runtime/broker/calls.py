"""The broker: every call that a model makes to a tool passes through `Broker.call`."""

from __future__ import annotations

import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from toolpen_runtime.broker.approvals import Approver, current_consent, require_approval
from toolpen_runtime.broker.audit import AuditLog, CallRefused
from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.broker.host_tools import HostThread, takes_turns
from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.broker.stops import Stop, current_stop, paused
from toolpen_runtime.cell import frames, summaries
from toolpen_runtime.cell.values import BoundaryError, encode, unpacked
from toolpen_sdk.errors import (
    ToolArgumentError,
    ToolDefinitionError,
    ToolError,
    ToolpenError,
    suggestion,
)
from toolpen_sdk.signature.arguments import check_arguments
from toolpen_sdk.text import shorten
from toolpen_sdk.tool import SpecTool, Tool

Watcher = Callable[[Tool, Mapping[str, Any]], AbstractContextManager[object]]

HOST_LANE = "host"
MAX_ERROR = 10_000
MAX_WARMED_CELLS = 4  # A run that has more tool cells than this is unlikely to use them all.

_UNWATCHED = nullcontext()


class CellTool(SpecTool):
    """A tool that runs in a cell, which keeps its time limit and redacts what comes out."""

    asks_approval = True
    group: Hashable
    """Equal for tools that share a cell."""
    redactor: Redactor
    approver: Approver | None

    @abstractmethod
    def run(self, arguments: dict[str, Any]) -> Any:
        """Make a call with checked arguments. Tables in its result stay packed."""

    @abstractmethod
    def warm(self, wait: bool = False) -> None:
        """Start the tool's cell."""


class Broker:
    """Validates each call, asks for approval, keeps budgets, redacts secrets and writes the log.

    `max_calls` counts until `renew_budget`. `max_call_bytes` bounds arguments, and results.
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
        flows: FlowGuard | None = None,
        host_thread: HostThread | None = None,
    ) -> None:
        self.tools = _by_name(tools)
        self.redactor = _redactor_for(self.tools.values())
        self.flows = flows or FlowGuard()
        self.host_thread = host_thread or HostThread()
        self._approve, self._watch = approve, watch
        self._log = None if audit_log is None else AuditLog(audit_log, self.redactor)
        self._max_calls = _checked_budget("max_calls", max_calls)
        self._max_call_bytes = _checked_budget("max_call_bytes", max_call_bytes)
        self._calls = 0
        self._counting = threading.Lock()
        self._asking = threading.Lock()

    def call(
        self,
        name: str,
        arguments: Any,
        stop: Stop | None = None,
        approve: Approver | None = None,
    ) -> Any:
        """Return a tool's result, or raise ToolArgumentError or ToolError worded for the model.

        `approve` is asked about this call in place of the broker's own approver.
        """
        if not self._log:
            return self._watched_call(name, arguments, stop, approve, None)
        with self._log.call(name, arguments) as log_start:
            return self._watched_call(name, arguments, stop, approve, log_start)

    def lane(self, name: str) -> Hashable | None:
        """Return what calls that take turns have in common, or None if the tool's may overlap."""
        tool = self.tools.get(name)
        if tool is None or not takes_turns(tool):
            return None
        return tool.group if isinstance(tool, CellTool) else HOST_LANE

    def renew_budget(self) -> None:
        self._calls = 0

    def warm(self) -> None:
        """Start the tools' cells in the background."""
        by_cell = {tool.group: tool for tool in self.tools.values() if isinstance(tool, CellTool)}
        for tool in list(by_cell.values())[:MAX_WARMED_CELLS]:
            tool.warm()

    def flush_log(self) -> None:
        if self._log:
            self._log.flush()

    def _watched_call(
        self,
        name: str,
        arguments: Any,
        stop: Stop | None,
        approve: Approver | None,
        log_start: Callable[[], None] | None,
    ) -> Any:
        with self._counting:
            self._calls += 1
            if self._max_calls is not None and self._calls > self._max_calls:
                raise CallRefused(
                    f"`{name[:80]}` was not called: the budget of {self._max_calls:,} calls is "
                    "spent."
                )
        if name not in self.tools:
            hint = suggestion(name, list(self.tools))
            raise ToolArgumentError(f"There is no tool named `{name[:80]}`.{hint}")
        tool = self.tools[name]
        with self._watch(tool, arguments) if self._watch else _UNWATCHED:
            try:
                return self._call(tool, arguments, stop, approve or self._approve, log_start)
            except Exception as error:
                # Where there are secrets, a traceback must not show the cause's text.
                cause = None if self.redactor.secrets else error
                raise self._reworded(name, error) from cause

    def _call(
        self,
        tool: Tool,
        arguments: Any,
        stop: Stop | None,
        approver: Approver | None,
        log_start: Callable[[], None] | None,
    ) -> Any:
        spec = tool.spec
        limit = self._max_call_bytes
        if limit is not None and (excess := _excess(arguments, limit)):
            raise CallRefused(f"The call to `{tool.name}` was refused: its arguments are {excess}.")
        reason = self.flows.check(spec, arguments)
        needs_approval = bool(spec.approval or reason)
        if needs_approval:
            # What is approved must be what is run, so the approver sees the arguments as repaired.
            arguments = check_arguments(spec, arguments, patterns=False)
            if isinstance(tool, CellTool):
                approver = approver or tool.approver
            with paused(stop), self._asking:
                require_approval(approver, tool.name, arguments, reason)
        if stop and stop.reason:
            raise CallRefused(f"`{tool.name}` was not called: it was cancelled.")
        if log_start:
            log_start()

        token = current_consent.set((tool.name if needs_approval else None, approver))
        try:
            result = self.flows.run(spec, arguments, partial(self._invoke, tool, arguments, stop))
        finally:
            current_consent.reset(token)
        if limit is not None and (excess := _excess(result, limit)):
            raise ToolError(f"`{tool.name}` ran, but its result is {excess}.")
        is_redacted = isinstance(tool, CellTool) and tool.redactor is self.redactor
        if is_redacted or not self.redactor.secrets:
            return result
        return self.redactor.value(result)

    def _invoke(self, tool: Tool, arguments: Any, stop: Stop | None) -> object:
        if not isinstance(tool, CellTool):
            return self.host_thread.call(tool, unpacked(arguments), stop)
        token = current_stop.set(stop)
        try:
            return tool.run(check_arguments(tool.spec, arguments, patterns=False))
        finally:
            current_stop.reset(token)

    def _reworded(self, name: str, error: Exception) -> ToolpenError:
        kinds = (ToolArgumentError, CallRefused, ToolError)
        kind = next((kind for kind in kinds if isinstance(error, kind)), None)
        if kind:
            message = str(error)
        elif isinstance(error, ToolpenError):
            message = f"The tool `{name}` failed: {error}"
        else:
            message = f"The tool `{name}` failed: {summaries.summarize(error)}"
        message = "\n".join([message, *summaries.hidden_details(error, message)])
        reworded = (kind or ToolError)(shorten(self.redactor.message(message), MAX_ERROR))
        if isinstance(error, ToolError) and isinstance(reworded, ToolError) and error.traceback:
            reworded.traceback = self.redactor.message(error.traceback)
        return reworded


def _excess(value: object, limit: int) -> str | None:
    """Say how far a value is over a limit in bytes, if it is."""
    try:
        size = len(frames.dump({"": encode(value)})) - len('{"":}')
    except (BoundaryError, frames.FrameError):
        size = len(str(value))
    return f"about {size:,} bytes, over the limit of {limit:,}" if size > limit else None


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


def _redactor_for(tools: Iterable[Tool]) -> Redactor:
    """Return a redactor for all of the tools' secrets: a pack's own, if that knows them all."""
    secrets: set[tuple[str, str]] = set()
    known = {}
    for tool in tools:
        if isinstance(tool, CellTool):
            known[tool.redactor.secrets] = tool.redactor
            secrets |= tool.redactor.secrets
        else:
            names = os.environ.keys() & tool.grants.secrets if tool.grants.secrets else ()
            secrets |= {(name, os.environ[name]) for name in names}
    return known.get(frozenset(secrets)) or Redactor(secrets)


def _checked_budget(name: str, value: int | None) -> int | None:
    if value is not None and (type(value) is not int or value < 0):
        raise ToolpenError(f"`{name}` must be a whole number, or None for no limit, not {value!r}.")
    return value
