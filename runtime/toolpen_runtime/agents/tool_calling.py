"""The agent whose model calls tools natively, with JSON arguments."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, Unpack

from toolpen_runtime.agents import arguments, history, toolbox
from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.options import AgentOptions
from toolpen_runtime.agents.prompts import paragraphs, render, truncate
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.steps import ActionStep, Event
from toolpen_runtime.agents.values import as_data, as_text
from toolpen_runtime.broker.calls import HOST_LANE, Broker
from toolpen_runtime.cell.values import unpacked
from toolpen_runtime.models.formats.numbers import with_exact_numbers
from toolpen_runtime.models.messages import Message, Reply, Request, ToolCall
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.signature.media import is_image
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tables import table_type

DEFAULT_TOOL_THREADS = 8
TOOLS_PER_SEARCH = 5
MAX_FOUND_TOOLS = 30
"""How many of the tools that searches found stay on offer."""
MAX_SHOWN_VALUE = 500
MAX_BINARY_DEPTH = 3

_QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}

_Outcome = Literal["observation", "error"]


class ToolCallingAgent(Agent):
    """An agent that acts by native tool calls. No code of the model's is run.

    Args:
        tools: The tools that the model may call.
        model: A `Model`, or one of smolagents' models.
        max_tool_threads: How many calls of one step run at once, where their tools allow it.
        **options: Those of `Agent`, such as `max_steps`, `instructions` and `output_type`.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        max_tool_threads: int | None = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        super().__init__(tools, model, **options)
        if max_tool_threads is None:
            max_tool_threads = DEFAULT_TOOL_THREADS
        self.max_tool_threads = arguments.positive("max_tool_threads", max_tool_threads)
        self._found: dict[str, ToolSpec] = {}
        self._references: set[str] = set()
        """The names in `state` of the values that the model passes by name."""

    @contextmanager
    def _equipped(self, run: Run) -> Iterator[str]:
        if run.reset:
            self._found, self._references = {}, set()
        shown = "\n".join(self._introduce(name, value) for name, value in run.values.items())
        self._broker = Broker(self.tools.values(), flows=self._flows, **self._broker_options)
        self._broker.warm()  # A pack's cells come up while the model is thinking.
        try:
            yield shown and render("values", variables=shown)
        finally:
            self._broker.flush_log()

    def _introduce(self, name: str, value: object) -> str:
        """Show a value. One that the model could not write out again, it passes by name."""
        text = json.dumps(as_data(value), ensure_ascii=False)
        is_json = isinstance(value, str | int | float | list | dict | None)
        if is_json and len(text) <= MAX_SHOWN_VALUE:
            self._references.discard(name)
            return f"{name} = {text}"
        self._references.add(name)
        return render("by-name", name=name, start=truncate(text, MAX_SHOWN_VALUE))

    @property
    def _has_search(self) -> bool:
        return len(self.tools) > toolbox.MAX_LISTED_TOOLS

    def _write_prompt(self, task: str) -> str:
        more = render("more-tools", count=len(self.tools)) if self._has_search else None
        return paragraphs(render("tool-calling"), more)

    def _request(self, run: Run, request: Request) -> Request:
        offered = {spec.name: spec for spec in toolbox.shortlist(self.tools, run.task.task)}
        offered |= self._found
        if self._has_search:
            offered["search_tools"] = ToolSpec("search_tools", render("search-tools"), _QUERY)
        return replace(request, tools=(*offered.values(), self._answers.offered_spec))

    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        calls = self._calls_in(reply)
        # An SDK makes what it can of half a call, and that must not run.
        if not calls or reply.finish == "length":
            return render("no-call")
        one_answer = ("final_answer", calls[0].arguments)
        if all((call.name, call.arguments) == one_answer for call in calls):
            calls = calls[:1]
        step.thought = reply.text.strip() if reply.calls else ""
        # Results are matched to calls by id, and some servers send none, or always the same.
        taken = {call.id for earlier in self.logs for call in earlier.tool_calls} | {""}
        for call in calls:
            if call.id in taken:
                call = replace(call, id=os.urandom(5).hex()[:9])
            taken.add(call.id)
            step.tool_calls.append(call)
        return None

    def _calls_in(self, reply: Reply) -> Sequence[ToolCall]:
        known = {"final_answer", *self.tools}
        if reply.calls and all(call.name in known for call in reply.calls):
            return reply.calls
        from toolpen_runtime.agents.parsing.written_calls import clean_name, find_calls

        specs = [tool.spec for tool in self.tools.values()] + [self._answers.spec]
        parameters = {"search_tools": _QUERY["properties"]} if self._has_search else {}
        parameters |= {spec.name: spec.input_schema.get("properties", {}) for spec in specs}
        if not reply.calls:
            return find_calls(reply.text, parameters)
        return [replace(call, name=clean_name(call.name, parameters)) for call in reply.calls]

    def _act(self, run: Run, step: ActionStep) -> Iterator[Event]:
        calls = list(step.tool_calls)
        if len(calls) == 1 and calls[0].name == "final_answer":
            self._answer(step, calls[0].arguments)
            return
        try:
            with self._flows.one_reply():
                yield from self._make_calls(run, calls)
        finally:  # Even if the run is stopped, a call that was made must be known to have been.
            step.tool_calls = list(calls)
            step.observations = _joined(step.tool_calls, "observation")
        if errors := _joined(step.tool_calls, "error"):
            step.fail("execution", errors)

    def _make_calls(self, run: Run, calls: list[ToolCall]) -> Iterator[Event]:
        """Put each call's outcome in `calls`. Those that take turns are made in their order."""

        def make(indexes: Iterable[int]) -> None:
            for index in indexes:
                run.check()
                calls[index] = self._call(run, calls[index])

        if len(calls) == 1 or self.max_tool_threads == 1:
            make(range(len(calls)))
            return
        lanes: dict[Hashable, list[int]] = {}
        for index, call in enumerate(calls):
            lanes.setdefault(self._broker.lane(call.name) or index, []).append(index)
        # Plain tools stay on this thread, which a database connection may need.
        here = lanes.pop(HOST_LANE, [])
        waiting = deque(lanes.values())

        def next_lane() -> list[int] | None:
            with suppress(IndexError):
                return waiting.popleft()
            return None

        def work() -> None:
            for indexes in iter(next_lane, None):
                make(indexes)

        threads = min(len(waiting), self.max_tool_threads - bool(here))
        for _ in range(threads):
            run.start(work)
        make(here)
        for _ in range(threads):
            yield from run.wait()

    def _answer(self, step: ActionStep, given: object) -> None:
        given = with_exact_numbers(self._answers.spec.input_schema, given)
        if isinstance(given, dict) and list(given) == ["answer"]:
            step.action_output = unpacked(self._resolve(given["answer"]))
            step.is_final_answer = True
        elif isinstance(given, dict) and not (self._answers.schema and given):
            step.fail("answer", render("no-answer"))
        elif isinstance(given, str) and given.lstrip().startswith(("{", '"', "[")):
            step.fail("answer", _bad_arguments(given))
        else:  # Models often put the answer itself, or its fields, in place of the arguments.
            step.action_output, step.is_final_answer = given, True

    def _resolve(self, value: object) -> Any:
        if isinstance(value, str) and value in self._references:
            return self.state.get(value, value)
        return value

    def _call(self, run: Run, call: ToolCall) -> ToolCall:
        if not isinstance(call.arguments, dict):
            return replace(call, error=_bad_arguments(call.arguments))
        if call.name == "final_answer":
            return replace(call, error=render("early-answer"))
        if call.name == "search_tools" and self._has_search:
            return replace(call, observation=self._search(str(call.arguments.get("query", ""))))
        try:
            with run.tool_span(call.name, call.id):
                tool = self.tools.get(call.name)
                exact = with_exact_numbers(tool.input_schema if tool else {}, call.arguments)
                given = {name: self._resolve(value) for name, value in exact.items()}
                result = self._broker.call(call.name, given, stop=run.stop)
        except ToolpenError as error:
            return replace(call, error=self._truncated(str(error)))
        return replace(call, observation=self._observe(result, call.id))

    def _observe(self, result: object, call_id: str) -> str:
        """Return a result as the model reads it. What would fill its context is kept by name."""
        kept: dict[str, object] = {}

        def keep(kind: str, value: object) -> str:
            name = f"{kind}_{call_id}_{len(kept) + 1}" if kept else f"{kind}_{call_id}"
            kept[name] = value
            return name

        def shown(value: object, depth: int) -> object:
            if is_image(value):
                return render("image", name=keep("image", value))
            if isinstance(value, bytes) and len(value) > MAX_SHOWN_VALUE:
                return render("by-name", name=keep("bytes", value), start=f"<{len(value):,} bytes>")
            if type(value) is dict and depth < MAX_BINARY_DEPTH:
                return {key: shown(item, depth + 1) for key, item in value.items()}
            if type(value) is list and depth < MAX_BINARY_DEPTH:
                return [shown(item, depth + 1) for item in value]
            return value

        text = self._truncated(as_text(shown(result, 0)))
        if table_type(result):
            text = paragraphs(text, render("table", name=keep("table", result)))
        self._keep(kept)
        self._introduced.update(kept)
        self._references.update(kept)
        return text

    def _search(self, query: str) -> str:
        found = toolbox.search(self.tools, query, TOOLS_PER_SEARCH)
        offered = [*self._found.values(), *found]
        self._found = {spec.name: spec for spec in offered[-MAX_FOUND_TOOLS:]}
        if not found:
            return render("found-nothing")
        return render("found-tools", tools=", ".join(spec.name for spec in found))

    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        if not step.tool_calls:
            return history.write_text_step(step, limit)
        *calls, last = (_as_sent(call, step, limit) for call in _as_edited(step))
        # The reminder goes inside the last result: some servers take no user's turn after one.
        if not step.is_final_answer and last.error is None:
            last = replace(last, observation=paragraphs(last.observation, step.reminder))
        elif not step.is_final_answer:
            last = replace(last, error=paragraphs(last.error, step.reminder))
        return [Message("assistant", step.thought, (*calls, last), carried=step.carried)]


def _bad_arguments(given: object) -> str:
    return render("bad-arguments", arguments=truncate(str(given), MAX_SHOWN_VALUE))


def _joined(calls: Sequence[ToolCall], field: _Outcome) -> str:
    having = [call for call in calls if getattr(call, field) is not None]
    if len(calls) == 1:
        return "".join(getattr(call, field) for call in having)
    return "\n".join(f"{call.name}: {getattr(call, field)}" for call in having)


def _as_edited(step: ActionStep) -> list[ToolCall]:
    """Return the calls with what a callback has made of their results, such as pruning them."""
    calls = list(step.tool_calls)
    edits: dict[_Outcome, str] = {"observation": step.observations or ""}
    if step.error_kind == "execution":
        edits["error"] = str(step.error or "")
    for field, text in edits.items():
        if text != _joined(calls, field):
            places = [index for index, call in enumerate(calls) if getattr(call, field) is not None]
            for index in places:
                change: dict[str, Any] = {
                    field: text if index == places[0] else render("see-above")
                }
                calls[index] = replace(calls[index], **change)
    return calls


def _as_sent(call: ToolCall, step: ActionStep, limit: int) -> ToolCall:
    """Return a call with a result, even if it is the answer or the run stopped short of it."""
    if call.observation is not None:
        return replace(call, observation=truncate(call.observation, limit) or "(empty)")
    if step.is_final_answer:
        return replace(call, observation=render("accepted"))
    return replace(call, error=truncate(call.error or step.error or render("stopped"), limit))
