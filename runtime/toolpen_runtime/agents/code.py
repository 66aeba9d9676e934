"""The agent whose model writes Python, which runs in a cell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents import arguments, history, toolbox
from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.prompts import cap, paragraphs, say
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.steps import ActionStep, Event
from toolpen_runtime.agents.trace import spell
from toolpen_runtime.models.messages import Message, Reply, Request, ToolCall
from toolpen_runtime.session.signatures import describe

if TYPE_CHECKING:
    from toolpen_runtime.session.session import Session
    from toolpen_sdk.spec import ToolSpec
    from toolpen_sdk.tool import Tool

LONGEST_NOTE = 1000
STEP_SCHEMA = {
    "type": "object",
    "properties": {"thought": {"type": "string"}, "code": {"type": "string"}},
    "required": ["thought", "code"],
    "additionalProperties": False,
}


class CodeAgent(Agent):
    """An agent that acts by writing Python. The code runs in a cell, where the tools are functions.

    Args:
        tools: The tools that the code may call.
        model: One of toolpen's models, or one of smolagents'.
        additional_authorized_imports: Modules that the code may import, beyond the safe part of the standard library.
        executor_type: How the cell is started: "auto", "docker", "sandbox", "local", "kubernetes", "e2b", or a pool.
        executor_kwargs: Further arguments for `open_executor`, such as `timeout` and `memory`.
        structured: Have the model reply with a JSON object of `thought` and `code`, held to a schema.
        use_structured_outputs_internally: smolagents' name for `structured`.
        max_print_outputs_length: smolagents' name for `max_observation_length`.
        **options: Those that all agents take, such as `max_steps`, `instructions` and `output_type`.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        additional_authorized_imports: Sequence[str] | None = None,
        executor_type: Any = "auto",
        executor_kwargs: Mapping[str, Any] | None = None,
        structured: bool = False,
        use_structured_outputs_internally: bool = False,
        max_print_outputs_length: int | None = None,
        **options: Any,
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

        self._opened_with = self._needs()
        self._session: Session = open_executor(
            self.executor_type,
            list(self.tools.values()),
            self.additional_authorized_imports,
            **{**self._broker_options, **self.executor_kwargs},
            watch=self._calls.watch,
        )
        self._is_open = True

    def _needs(self) -> object:
        """Give what a script may change between runs, and a cell cannot follow."""
        return dict(self.tools), list(self.additional_authorized_imports)

    def _close(self) -> None:
        self._is_open = False
        self._session.close()

    @contextmanager
    def _equipped(self, run: Run) -> Iterator[str]:
        is_stale = run.reset or not self._is_open or self._opened_with != self._needs()
        lost = is_stale and not run.reset and any(step.code_action for step in self.logs)
        if is_stale:
            self._close()
            self._open()
        self._calls.run = run
        try:
            self._session.start()  # The cell comes up while the model is thinking.
            self._session.set_variables(run.values)
            shown = "\n".join(
                f"{name} = {cap(repr(value), 500)}" for name, value in run.values.items()
            )
            yield paragraphs(
                say("variables-lost") if lost else None, shown and say("variables", variables=shown)
            )
        finally:
            self._calls.run = None
            if run.reset and not isinstance(
                self.executor_type, str
            ):  # Others are waiting for a pool's cells.
                self._close()

    def _write_prompt(self, task: str) -> str:
        listed = toolbox.shortlist(self.tools, task)
        signatures = "\n".join(map(describe, [*listed, self._answers.spec()])).replace(
            "(answer: Any)", "(answer)"
        )
        unlisted = len(self.tools) - len(listed)
        modules = self.additional_authorized_imports
        imports = (
            say("any-import") if "*" in modules else say("imports", modules=", ".join(modules))
        )
        functions = paragraphs(
            say("functions", signatures=signatures),
            say("more-functions", count=unlisted) if unlisted else None,
            imports if modules else None,
        )
        return say(
            "structured" if self.structured else "code",
            functions=functions,
            advice=say("use-functions" if self.tools else "use-python"),
            example=_example_call(listed),
        )

    def _request(self, run: Run, request: Request) -> Request:
        return (
            replace(request, schema=STEP_SCHEMA)
            if self.structured
            else replace(request, stop=("\n<observation>",))
        )

    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        from toolpen_runtime.agents.parsing.code_blocks import find_code

        code = find_code(reply.text, structured=self.structured)
        if not code or (reply.finish == "length" and not code.complete):
            return say("no-structure" if self.structured else "no-code")
        step.thought, step.code_action, step.imagined = code.thought, code.source, code.imagined
        return None

    def _act(self, run: Run, step: ActionStep) -> Iterable[Event]:
        self._calls.made = step.tool_calls
        result = self._session.run_within(run.stop, step.code_action or "")
        value = "" if result.output is None or result.is_final else spell(result.output)
        step.observations = cap(
            "\n".join(filter(None, [result.stdout.removesuffix("\n"), value])), self._limit
        )
        step.action_output, step.is_final_answer = result.output, result.is_final
        if result.error:
            step.fail("execution", cap(result.error, self._limit))
        return ()

    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        return history.write_text_step(step, limit)


class _CallLog:
    """Notes the calls that the code makes. It is apart from the agent, so that a cell keeps no agent alive."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.made: list[ToolCall] = []

    @contextmanager
    def watch(self, tool: Tool, arguments: Mapping[str, Any]) -> Iterator[None]:
        # A step can make a thousand calls of many megabytes each, which the log must not hold on to.
        noted = {name: _in_brief(value) for name, value in arguments.items()}
        made, call = self.made, ToolCall(tool.name, noted)
        try:
            with self.run.tool_span(tool.name) if self.run else nullcontext():
                yield
        except Exception as error:
            call = replace(call, error=cap(str(error), LONGEST_NOTE))
            raise
        finally:
            made.append(call)


def _in_brief(value: object) -> object:
    text = spell(value)
    return value if len(text) <= LONGEST_NOTE else cap(text, LONGEST_NOTE)


def _example_call(listed: Sequence[ToolSpec]) -> str:
    """Show a call that is safe to copy: of a harmless tool, and with blanks that the model has to fill in."""
    harmless = [spec for spec in listed if not (spec.approval or spec.hints.destructive)]
    if not harmless:
        return "..."
    spec = next((spec for spec in harmless if spec.input_schema.get("required")), harmless[0])
    return (
        f"{spec.name}({', '.join(f'{name}=...' for name in spec.input_schema.get('required', ()))})"
    )
