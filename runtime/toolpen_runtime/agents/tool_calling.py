"""The agent whose model calls tools natively, with JSON arguments."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from toolpen_runtime.agents import arguments, history, toolbox
from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.prompts import cap, paragraphs, say
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.steps import ActionStep, Event
from toolpen_runtime.agents.trace import as_text, plain
from toolpen_runtime.models.messages import Message, Reply, Request, ToolCall
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.media import is_image
from toolpen_sdk.spec import ToolSpec

MOST_FOUND = 30
"""How many of the tools that searches found stay on offer."""
SHOWN_IN_FULL = 500

# Several providers refuse a parameter with no type. Any value is accepted all the same.
_ANY_ANSWER = {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]}
_QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}


class ToolCallingAgent(Agent):
    """An agent that acts by native tool calls. No code of the model's is run.

    Args:
        tools: The tools that the model may call.
        model: One of toolpen's models, or one of smolagents'.
        max_tool_threads: How many calls of one step run at once.
        **options: Those that all agents take, such as `max_steps`, `instructions` and `output_type`.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        max_tool_threads: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(tools, model, **options)
        self.max_tool_threads = arguments.positive(
            "max_tool_threads", 8 if max_tool_threads is None else max_tool_threads
        )
        self._found: dict[str, ToolSpec] = {}
        self._by_name: dict[str, Any] = {}

    @contextmanager
    def _equipped(self, run: Run) -> Iterator[str]:
        from toolpen_runtime.broker.calls import Broker

        if run.reset:
            self._found, self._by_name = {}, {}
        shown = "\n".join(self._introduce(name, value) for name, value in run.values.items())
        self._broker = Broker(self.tools.values(), **self._broker_options)
        self._broker.warm()  # A pack's cells come up while the model is thinking.
        yield shown and say("values", variables=shown)

    def _introduce(self, name: str, value: object) -> str:
        """Show a value. One that the model could not write out again is kept, for it to pass by name."""
        text = json.dumps(plain(value), ensure_ascii=False)
        if len(text) <= SHOWN_IN_FULL and isinstance(value, str | int | float | list | dict | None):
            return f"{name} = {text}"
        self._by_name[name] = value
        return say("by-name", name=name, start=cap(text, SHOWN_IN_FULL))

    @property
    def _searches(self) -> bool:
        return len(self.tools) > toolbox.MOST_LISTED

    def _write_prompt(self, task: str) -> str:
        return paragraphs(
            say("tool-calling"),
            say("more-tools", count=len(self.tools)) if self._searches else None,
        )

    def _request(self, run: Run, request: Request) -> Request:
        offered = {
            spec.name: spec for spec in toolbox.shortlist(self.tools, run.task.task)
        } | self._found
        if self._searches:
            offered["search_tools"] = ToolSpec("search_tools", say("search-tools"), _QUERY)
        return replace(request, tools=(*offered.values(), self._answers.spec(_ANY_ANSWER)))

    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        calls = reply.calls or self._written_calls(reply.text)
        if (
            not calls or reply.finish == "length"
        ):  # An SDK makes what it can of half a call, and that must not run.
            return say("no-call")
        if all(
            (call.name, call.arguments) == ("final_answer", calls[0].arguments) for call in calls
        ):
            calls = calls[:1]  # One answer, said again.
        step.thought = reply.text.strip() if reply.calls else ""
        taken = {call.id for earlier in self.logs for call in earlier.tool_calls} | {""}
        for call in (
            calls
        ):  # Results are matched to calls by id, and some servers send none, or always the same.
            step.tool_calls.append(
                replace(call, id=os.urandom(5).hex()[:9]) if call.id in taken else call
            )
            taken.add(call.id)
        return None

    def _written_calls(self, text: str) -> list[ToolCall]:
        from toolpen_runtime.agents.parsing.written_calls import find_calls

        parameters = {
            name: list(tool.input_schema.get("properties", ())) for name, tool in self.tools.items()
        }
        return find_calls(
            text, {"search_tools": ["query"], **parameters, "final_answer": ["answer"]}
        )

    def _act(self, run: Run, step: ActionStep) -> Iterator[Event]:
        calls = list(step.tool_calls)
        if len(calls) == 1 and calls[0].name == "final_answer":
            self._answer(step, calls[0].arguments)
            return

        def make(index: int) -> None:
            calls[index] = self._call(run, calls[index])

        try:
            if len(calls) == 1:
                make(0)  # On the caller's thread, which a database connection may need.
            else:
                yield from run.wait_for(
                    [partial(make, index) for index in range(len(calls))], self.max_tool_threads
                )
        finally:  # Even if the run is stopped, a call that was made must be known to have been.
            step.tool_calls = list(calls)
            step.observations = _joined(step.tool_calls, "observation")
        if errors := _joined(step.tool_calls, "error"):
            step.fail("execution", errors)

    def _answer(self, step: ActionStep, given: object) -> None:
        if isinstance(given, dict) and list(given) == ["answer"]:
            step.action_output, step.is_final_answer = self._resolve(given["answer"]), True
        elif isinstance(given, dict) and not (self._answers.schema and given):
            step.fail("answer", say("no-answer"))
        elif isinstance(given, str) and given.lstrip().startswith(("{", '"', "[")):
            step.fail("answer", say("bad-arguments", arguments=cap(given, 500)))
        else:  # Models often put the answer itself, or an object's fields, in place of the arguments.
            step.action_output, step.is_final_answer = given, True

    def _resolve(self, value: object) -> Any:
        return self._by_name.get(value, value) if isinstance(value, str) else value

    def _call(self, run: Run, call: ToolCall) -> ToolCall:
        if not isinstance(call.arguments, dict):
            return replace(
                call, error=say("bad-arguments", arguments=cap(str(call.arguments), 500))
            )
        if call.name == "final_answer":
            return replace(call, error=say("early-answer"))
        if call.name == "search_tools" and self._searches:
            return replace(call, observation=self._search(str(call.arguments.get("query", ""))))
        try:
            with run.tool_span(call.name, call.id):
                given = {name: self._resolve(value) for name, value in call.arguments.items()}
                result = self._broker.call(call.name, given, stop=run.stop)
        except ToolpenError as error:
            return replace(call, error=cap(str(error), self._limit))
        if is_image(result):  # As base64 it would fill the context, and tell the model nothing.
            self._by_name[name := f"image_{call.id}"] = result
            return replace(call, observation=say("image", name=name))
        if (
            isinstance(result, bytes) and len(result) > SHOWN_IN_FULL
        ):  # Such as an MCP server's image or sound.
            self._by_name[name := f"bytes_{call.id}"] = result
            return replace(
                call, observation=say("by-name", name=name, start=f"<{len(result):,} bytes>")
            )
        return replace(call, observation=cap(as_text(result), self._limit))

    def _search(self, query: str) -> str:
        found = toolbox.search(self.tools, query, 5)
        offered = [*self._found.values(), *found]
        self._found = {spec.name: spec for spec in offered[-MOST_FOUND:]}
        return (
            say("found-tools", tools=", ".join(spec.name for spec in found))
            if found
            else say("found-nothing")
        )

    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        if not step.tool_calls:
            return history.write_text_step(step, limit)
        *calls, last = (_as_sent(call, step, limit) for call in _as_edited(step))
        if (
            step.reminder and not step.is_final_answer
        ):  # Some servers take no user's turn straight after a result.
            if last.error is None:
                last = replace(last, observation=paragraphs(last.observation, step.reminder))
            else:
                last = replace(last, error=paragraphs(last.error, step.reminder))
        return [Message("assistant", step.thought, (*calls, last), carried=step.carried)]


def _joined(calls: Sequence[ToolCall], field: Literal["observation", "error"]) -> str:
    texts = [(call.name, text) for call in calls if (text := getattr(call, field)) is not None]
    return "\n".join(f"{name}: {text}" if len(calls) > 1 else text for name, text in texts)


def _as_edited(step: ActionStep) -> list[ToolCall]:
    """Give the calls with what a callback has made of the step's results, such as censoring or pruning them."""
    calls = list(step.tool_calls)
    edits: dict[Literal["observation", "error"], str] = {"observation": step.observations or ""}
    if step.error_kind == "execution":
        edits["error"] = str(step.error or "")
    for field, text in edits.items():
        if text != _joined(calls, field):
            places = [index for index, call in enumerate(calls) if getattr(call, field) is not None]
            for index in places:
                change: dict[str, Any] = {field: text if index == places[0] else say("see-above")}
                calls[index] = replace(calls[index], **change)
    return calls


def _as_sent(call: ToolCall, step: ActionStep, limit: int) -> ToolCall:
    """Give a call with a result, even if it is the final answer or the run stopped short of it."""
    if call.observation is not None:
        return replace(call, observation=cap(call.observation, limit) or "(empty)")
    if step.is_final_answer:
        return replace(call, observation=say("accepted"))
    return replace(call, error=cap(call.error or step.error or say("stopped"), limit))
