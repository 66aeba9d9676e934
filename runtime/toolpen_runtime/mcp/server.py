"""A pack's tools as an MCP server. Each call still goes through the broker to the tool's cell."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.broker.stops import Stop
from toolpen_runtime.mcp import elicitation, results
from toolpen_runtime.mcp.callers import Callers
from toolpen_runtime.mcp.elicitation import Context, Question
from toolpen_runtime.models.formats.numbers import read_float, with_exact_numbers
from toolpen_sdk.errors import ToolpenError, suggestion
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.names import portable_name


@dataclass(frozen=True)
class Source:
    """What a transport knows of a request."""

    caller: Hashable
    text: str | bytes
    """The request as it came, before the SDK rounded its numbers."""
    flows: FlowGuard | None = None
    """Those of its MCP session, if it has one."""
    cancels_by_disconnect: bool = False


class PackServer:
    """A call that needs approval runs if its tool is in `approved`, or if the client says yes."""

    def __init__(self, callers: Callers, *, approved: Collection[str] = ()) -> None:
        self.callers = callers
        self._approved = approved
        loaded = {tool.name for tool in callers.pack.tools}
        entries = [entry for entry in callers.pack.manifest.tools if entry.spec.name in loaded]
        self._entries = {_listed_name(entry): entry for entry in entries}
        self._listing = [results.describe(e.spec, name) for name, e in self._entries.items()]
        self._questions = elicitation.OpenQuestions()

    def warm(self) -> None:
        """Start the cells, and raise if the pack cannot run."""
        for tool in self.callers.pack.tools:
            tool.warm(wait=True)

    def for_transport(self, source_of: Callable[[Context], Source]) -> Server[Any]:
        # Calls are capped for each caller. A shared cap would let one caller hold up the others.
        threads = anyio.CapacityLimiter(math.inf)

        async def list_tools(context: Context, params: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=self._listing)

        async def call_tool(
            context: Context, params: types.CallToolRequestParams
        ) -> types.CallToolResult | types.InputRequiredResult:
            return await self._call_tool(context, params, source_of(context), threads)

        manifest = self.callers.pack.manifest
        return Server(
            manifest.name,
            version=manifest.version,
            description=manifest.description or None,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )

    async def _call_tool(
        self,
        context: Context,
        params: types.CallToolRequestParams,
        source: Source,
        threads: anyio.CapacityLimiter,
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in self._entries:
            hint = suggestion(params.name, list(self._entries))
            message = f"There is no tool named `{params.name[:80]}`.{hint}"
            raise MCPError(types.INVALID_PARAMS, message)
        entry = self._entries[params.name]
        arguments = _exact_arguments(entry, source.text, params.arguments or {})

        async def attempt(verdict: bool | None) -> types.CallToolResult | Question:
            stop = Stop(gentle=source.cancels_by_disconnect)
            work = partial(self._call, source, entry, arguments, verdict, stop)
            try:
                return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=threads)
            except anyio.get_cancelled_exc_class():
                stop.fire("was cancelled")
                raise

        verdict = None
        if params.request_state:
            verdict = self._questions.answer(_identity(source, entry, arguments), params)
        outcome = await attempt(verdict)
        if isinstance(outcome, Question) and elicitation.can_ask(context):
            if elicitation.asks_by_result(context):
                return self._questions.pose(_identity(source, entry, arguments), outcome)
            outcome = await attempt(await elicitation.ask(context, outcome))
        if isinstance(outcome, Question):
            return results.failure(
                f"The call was not approved, as this client cannot ask its user. {outcome.reason} "
                "Do not try another way round. Tell the user, who can start the server with "
                f"--approve {outcome.tool}."
            )
        return outcome

    def _call(
        self, source: Source, entry: ToolEntry, arguments: object, verdict: bool | None, stop: Stop
    ) -> types.CallToolResult | Question:
        """Make a call, or return what its user has to be asked first."""
        questions = []

        def approve(name: str, checked: dict[str, Any], reason: str) -> bool:
            if name in self._approved or _listed_name(entry) in self._approved:
                return True
            if verdict is None:
                questions.append(Question(name, checked, reason))
            return bool(verdict)

        try:
            with self.callers.calling(source.caller) as caller:
                broker = caller.broker_for(source.flows)
                value = broker.call(entry.spec.name, arguments, stop, approve=approve)
        except ToolpenError as error:
            return questions[0] if questions else results.failure(str(error))
        return results.success(entry.spec, value, is_relayed=entry.server is not None)


def _listed_name(entry: ToolEntry) -> str:
    """A published server's tools keep their own names, which a client's settings may refer to."""
    if entry.server and entry.member and portable_name(entry.member) == entry.spec.name:
        return entry.member
    return entry.spec.name


def _exact_arguments(entry: ToolEntry, request: str | bytes, rounded: dict[str, Any]) -> object:
    try:
        arguments = json.loads(request, parse_float=read_float)["params"]["arguments"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return rounded
    if arguments != rounded:
        return rounded
    return with_exact_numbers(entry.spec.input_schema, arguments)


def _identity(source: Source, entry: ToolEntry, arguments: object) -> object:
    digest = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).digest()
    return source.caller, entry.spec.name, digest
