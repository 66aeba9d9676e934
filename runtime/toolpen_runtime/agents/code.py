"""The agent whose model writes Python, which runs in a cell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from toolpen_runtime.agents import arguments, history, toolbox
from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.options import AgentOptions
from toolpen_runtime.agents.prompts import paragraphs, render, truncate
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.steps import ActionStep, Event
from toolpen_runtime.agents.values import as_repr
from toolpen_runtime.models.messages import Message, Reply, Request, ToolCall
from toolpen_runtime.session.signatures import describe
from toolpen_sdk.signature.media import is_image
from toolpen_sdk.tables import table_type

if TYPE_CHECKING:
    from toolpen_runtime.executors.choice import ExecutorSource
    from toolpen_runtime.session.session import Session
    from toolpen_sdk.spec import ToolSpec
    from toolpen_sdk.tool import Tool

MAX_KEPT_VALUE = 1_000_000
"""Of a step's last expression that is larger, only the two ends leave the cell, as text."""
MAX_LOGGED_VALUE = 1000
MAX_SHOWN_VARIABLE = 500
STEP_SCHEMA = {
    "type": "object",
    "properties": {"thought": {"type": "string"}, "code": {"type": "string"}},
    "required": ["thought", "code"],
    "additionalProperties": False,
}


class CodeAgent(Agent):
    """An agent that acts by writing Python. The code runs in a sandbox, with tools as functions.

    Args:
        tools: The tools that the code may call.
        model: A `Model`, or one of smolagents' models.
        additional_authorized_imports: Modules that the code may import, beyond the safe part of
            the standard library. A package brings its submodules.
        executor_type: "auto", "docker", "sandbox", "local", "kubernetes", "e2b", or a `CellPool`.
        executor_kwargs: Further arguments for `open_executor`, such as `timeout` and `memory`.
        structured: Have the model reply with a JSON object of `thought` and `code`.
        use_structured_outputs_internally: smolagents' name for `structured`.
        max_print_outputs_length: smolagents' name for `max_observation_length`.
        **options: Those of `Agent`, such as `max_steps`, `instructions` and `output_type`.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        additional_authorized_imports: Sequence[str] | None = None,
        executor_type: str | ExecutorSource = "auto",
        executor_kwargs: Mapping[str, Any] | None = None,
        structured: bool = False,
        use_structured_outputs_internally: bool = False,
        max_print_outputs_length: int | None = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        if max_print_outputs_length is not None:
            options["max_observation_length"] = arguments.positive(
                "max_print_outputs_length", max_print_outputs_length
            )
        super().__init__(tools, model, **options)
        self.additional_authorized_imports = arguments.listed(
            "additional_authorized_imports", additional_authorized_imports
        )
        self.executor_type = executor_type
        self.executor_kwargs = dict(executor_kwargs or {})
        self.structured = structured or use_structured_outputs_internally
        self._calls = _CallLog()
        self._open()  # Starts no cell yet, but refuses a wrong executor or option now.

    def cleanup(self) -> None:
        self._close()
        super().cleanup()

    def _open(self) -> None:
        from toolpen_runtime.session.session import open_executor

        self._opened_with = self._settings()
        self._session: Session = open_executor(
            self.executor_type,
            list(self.tools.values()),
            self.additional_authorized_imports,
            **{**self._broker_options, **self.executor_kwargs},
            watch=self._calls.watch,
        )
        self._session.broker.flows = self._flows
        self._is_open = True

    def _settings(self) -> object:
        """Return what a script may change between runs, and a running cell cannot follow."""
        return dict(self.tools), list(self.additional_authorized_imports)

    def _close(self) -> None:
        self._is_open = False
        self._session.close()

    @contextmanager
    def _equipped(self, run: Run) -> Iterator[str]:
        notes = []
        variables = run.values
        if run.reset or not self._is_open or self._opened_with != self._settings():
            self._close()
            self._open()
            variables = self.state
            if not run.reset and any(step.code_action for step in self.logs):
                notes.append(render("variables-lost"))
        self._calls.run = run
        try:
            self._session.start()  # The cell comes up while the model is thinking.
            self._session.set_variables(variables)
            if variables:
                shown = [
                    f"{name} = {truncate(repr(value), MAX_SHOWN_VARIABLE)}"
                    for name, value in variables.items()
                ]
                notes.append(render("variables", variables="\n".join(shown)))
            yield paragraphs(*notes)
        finally:
            self._calls.run = None
            is_pooled = not isinstance(self.executor_type, str)
            if run.reset and is_pooled:  # Others are waiting for a pool's cells.
                self._close()

    def _write_prompt(self, task: str) -> str:
        listed = toolbox.shortlist(self.tools, task)
        imports = self.additional_authorized_imports
        signatures = "\n".join(describe(spec, imports) for spec in [*listed, self._answers.spec])
        parts = [render("functions", signatures=signatures.replace("(answer: Any)", "(answer)"))]
        if len(listed) < len(self.tools):
            parts.append(render("more-functions", count=len(self.tools) - len(listed)))
        if "*" in imports:
            parts.append(render("any-import"))
        elif imports:
            parts.append(render("imports", modules=", ".join(imports)))
        return render(
            "structured" if self.structured else "code",
            functions=paragraphs(*parts),
            advice=render("use-functions" if self.tools else "use-python"),
            example=_example_call(listed),
        )

    def _request(self, run: Run, request: Request) -> Request:
        if self.structured:
            return replace(request, schema=STEP_SCHEMA)
        return replace(request, stop=("\n<observation>",))

    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        from toolpen_runtime.agents.parsing.code_blocks import find_code

        code = find_code(reply.text, structured=self.structured)
        if not code or (reply.finish == "length" and not code.complete):
            return render("no-structure" if self.structured else "no-code")
        step.thought, step.code_action, step.imagined = code.thought, code.source, code.imagined
        return None

    def _act(self, run: Run, step: ActionStep) -> Iterable[Event]:
        self._calls.made = step.tool_calls
        limit = max(MAX_KEPT_VALUE, self._max_observation_length)
        result = self._session.run_within(run.stop, step.code_action or "", max_result=limit)
        lines = [result.stdout.removesuffix("\n")]
        if result.output is not None and not result.is_final:
            lines.append(as_repr(result.output))
        step.observations = self._truncated("\n".join(filter(None, lines)))
        step.action_output, step.is_final_answer = result.output, result.is_final
        if result.error:
            step.fail("execution", self._truncated(result.error))
        return ()

    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        return history.write_text_step(step, limit)


class _CallLog:
    """Notes the calls that the code makes. It is apart, so that a cell keeps no agent alive."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.made: list[ToolCall] = []

    @contextmanager
    def watch(self, tool: Tool, arguments: Mapping[str, Any]) -> Iterator[None]:
        # A step can make a thousand calls of many megabytes each, which the log must not hold.
        brief = {name: _in_brief(value) for name, value in arguments.items()}
        made, call = self.made, ToolCall(tool.name, brief)
        try:
            with self.run.tool_span(tool.name) if self.run else nullcontext():
                yield
        except Exception as error:
            call = replace(call, error=truncate(str(error), MAX_LOGGED_VALUE))
            raise
        finally:
            made.append(call)


def _in_brief(value: object) -> object:
    text = as_repr(value)
    # A short repr says nothing of the size of a table or an image.
    if len(text) > MAX_LOGGED_VALUE or table_type(value) or is_image(value):
        return truncate(text, MAX_LOGGED_VALUE)
    return value


def _example_call(listed: Sequence[ToolSpec]) -> str:
    """Return a call that is safe to copy: of a harmless tool, with blanks to fill in."""
    harmless = [spec for spec in listed if not (spec.approval or spec.hints.destructive)]
    if not harmless:
        return "..."
    spec = next((spec for spec in harmless if spec.input_schema.get("required")), harmless[0])
    blanks = [f"{name}=..." for name in spec.input_schema.get("required", ())]
    return f"{spec.name}({', '.join(blanks)})"
