"""The loop that every agent shares: ask the model, act on its reply, and tell it what happened."""

from __future__ import annotations

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from toolpen_runtime.agents import arguments, delegation, history, toolbox
from toolpen_runtime.agents.answers import AnswerRules, RejectedAnswerError
from toolpen_runtime.agents.errors import AgentError, AgentMaxStepsError, AgentSetupError
from toolpen_runtime.agents.observing.observers import Observers
from toolpen_runtime.agents.observing.telemetry import Span
from toolpen_runtime.agents.prompts import cap, paragraphs, say
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.smolagents_names import SmolagentsNames
from toolpen_runtime.agents.steps import (
    Action,
    ActionStep,
    Event,
    FinalAnswerStep,
    LogLevel,
    Logs,
    Memory,
    RunResult,
    TaskStep,
    TextDelta,
    Timing,
)
from toolpen_runtime.models.chat import write_request
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.foreign import as_model
from toolpen_runtime.models.messages import Message, Reply, Request
from toolpen_sdk.text import counted

if TYPE_CHECKING:
    from toolpen_sdk.tool import Tool


class Agent(SmolagentsNames, ABC):
    """What CodeAgent and ToolCallingAgent have in common.

    Args:
        tools: toolpen, smolagents or LangChain tools, those of a pack or an MCP server, and named agents.
        model: One of toolpen's models, or one of smolagents'.
        max_steps: How many replies the model gets. After that, `run` raises AgentMaxStepsError.
        instructions: Added to the system prompt.
        output_type: A type that the answer is validated against and converted to.
        final_answer_checks: Functions of `(answer, memory, agent)`. A falsy result or an exception refuses the answer.
        step_callbacks: Functions of `(step, agent)`, called after each step; or a dict of them by class of step.
        approve: `approve(tool_name, arguments) -> bool`, asked before each call of a tool marked `approval`.
        audit_log: A file to which each tool call is appended.
        name: The agent's name as another agent's tool.
        description: What it does, as another agent's tool.
        managed_agents: Agents that this one may call.
        add_base_tools: Add DuckDuckGoSearchTool and VisitWebpageTool.
        trust_host_tools: Give no warning for tools that declare grants but run in this process.
        max_observation_length: The most characters of a result or an error that the model is shown.
        stream_outputs: Stream the model's text, as TextDelta events.
        return_full_result: Have `run` give a RunResult, however the run ends.
        verbosity_level: 1 shows the steps on stderr, and -1 nothing. The default is 1 on a terminal or in a notebook.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        max_steps: int = 20,
        instructions: str | None = None,
        output_type: Any = None,
        final_answer_checks: Sequence[Callable[..., object]] | None = None,
        step_callbacks: Sequence[Callable[..., object]] | Mapping[type, Any] | None = None,
        approve: Callable[[str, dict[str, Any]], bool] | None = None,
        audit_log: str | os.PathLike[str] | None = None,
        name: str | None = None,
        description: str | None = None,
        managed_agents: Sequence[Agent] | None = None,
        add_base_tools: bool = False,
        trust_host_tools: bool = False,
        max_observation_length: int = 20_000,
        stream_outputs: bool = False,
        return_full_result: bool = False,
        verbosity_level: int | None = None,
        **unsupported: Any,
    ) -> None:
        arguments.refuse_unsupported(type(self), unsupported)
        if approve is not None and not callable(approve):
            raise AgentSetupError(
                f"`approve` takes a function of a tool's name and arguments, not {approve!r}."
            )
        self.model = model
        as_model(model)
        self.max_steps = arguments.positive("max_steps", max_steps)
        self.instructions = arguments.text("instructions", instructions)
        self.name, self.description = (
            arguments.text("name", name),
            arguments.text("description", description),
        )
        self.tools: dict[str, Tool] = toolbox.gather(
            tools, managed_agents, add_base_tools=add_base_tools
        )
        self.stream_outputs, self.return_full_result = stream_outputs, return_full_result
        self.memory = Memory()
        self._answers = AnswerRules(
            output_type, arguments.functions("final_answer_checks", final_answer_checks)
        )
        self._observers = Observers(step_callbacks, verbosity_level, name)
        self._broker_options: dict[str, Any] = {"approve": approve, "audit_log": audit_log}
        self._limit = arguments.positive("max_observation_length", max_observation_length)
        self._busy = threading.Lock()
        self._run: Run | None = None
        if not trust_host_tools:
            toolbox.warn_of_unbound_grants(self.tools.values())

    @property
    def logs(self) -> Logs:
        """The steps since the last reset. `logs.save(path)` writes them as JSON Lines."""
        return Logs(self.memory.steps)

    @property
    def system_prompt(self) -> str:
        first_task = next(
            (step.task for step in self.memory.steps if isinstance(step, TaskStep)), ""
        )
        return paragraphs(self._write_prompt(first_task), self.instructions)

    def run(
        self,
        task: str,
        stream: bool = False,
        reset: bool = True,
        images: Sequence[Any] | None = None,
        additional_args: Mapping[str, Any] | None = None,
        max_steps: int | None = None,
        return_full_result: bool | None = None,
    ) -> Any:
        """Give the answer to a task, or raise AgentError.

        Args:
            task: What to do.
            stream: Give an iterator of events, the last of which is a FinalAnswerStep.
            reset: Start afresh. With False, the conversation and the code's variables go on.
            images: Pillow images for the model to look at.
            additional_args: Values for the model to use, by name.
            max_steps: The limit for this run.
            return_full_result: Give a RunResult, however the run ends.
        """
        if stream and return_full_result:
            raise AgentSetupError(
                "A stream has no RunResult. Leave out `stream` or `return_full_result`."
            )
        run = self._prepare(task, reset, images, additional_args, max_steps)
        return self._events(run) if stream else self._result(run, return_full_result)

    def __call__(self, task: str, **options: Any) -> Any:
        """As `run`."""
        return self.run(task, **options)

    async def arun(
        self,
        task: str,
        *,
        reset: bool = True,
        images: Sequence[Any] | None = None,
        additional_args: Mapping[str, Any] | None = None,
        max_steps: int | None = None,
        return_full_result: bool | None = None,
    ) -> Any:
        """As `run`, without blocking the event loop. Cancelling the coroutine stops the run."""
        run = self._prepare(task, reset, images, additional_args, max_steps)
        return await run.on_a_thread(lambda: self._result(run, return_full_result))

    def interrupt(self) -> None:
        """Stop the run in progress, from any thread or a callback. It ends with an AgentError, "cancelled"."""
        if run := self._run:
            run.cancel()

    def as_tool(self, name: str | None = None, description: str | None = None) -> Tool:
        """Give a tool that hands its `task` to this agent."""
        return delegation.AgentTool(
            self, name or self.name, description or self.description, self._answers.schema
        )

    def replay(self, path: str | os.PathLike[str] | None = None, *, detailed: bool = False) -> None:
        """Show the conversation again, or the one that `logs.save(path)` wrote, whole if `detailed`. Nothing is run."""
        from toolpen_runtime.agents.observing.display import Display
        from toolpen_runtime.agents.trace import read_trace

        display = Display(LogLevel.DEBUG if detailed else LogLevel.INFO, stderr=False)
        display.replay(self.memory.steps if path is None else read_trace(path))

    def write_memory_to_messages(self) -> list[dict[str, Any]]:
        """Give the conversation as the model would next be sent it, as dicts in OpenAI's chat form."""
        return list(write_request(Request(self._history(history.Room())), strict=False)["messages"])

    def cleanup(self) -> None:
        """Stop the cells of this agent and of those that it manages. A later run starts new ones."""
        delegation.clean_up_managed(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup()

    def _prepare(
        self, task: object, reset: bool, images: object, values: object, max_steps: int | None
    ) -> Run:
        limit = arguments.positive("max_steps", self.max_steps if max_steps is None else max_steps)
        return Run(
            arguments.read_task(task, images), arguments.read_values(values), limit, reset=reset
        )

    def _result(self, run: Run, full: bool | None) -> Any:
        full = self.return_full_result if full is None else full
        began = time.time()
        try:
            final = next(event for event in self._events(run) if isinstance(event, FinalAnswerStep))
            output, state, problem = final.output, "success", None
        except AgentError as error:
            if not full or isinstance(error, AgentSetupError):
                raise
            output, state, problem = None, error.state, str(error)
        if not full:
            return output
        steps = Logs([run.task, *run.steps])
        return RunResult(
            output, state, steps, steps.token_usage, Timing(began, time.time() - began), problem
        )

    def _events(self, run: Run) -> Generator[Event]:
        with self._alone(run), self._equipped(run) as note:
            if run.reset:
                self.memory.reset()
            self.memory.steps.append(replace(run.task, note=note))
            self._observers.see(run.task, self)
            with closing(self._loop(run)) as events:
                for event in events:
                    self._observers.see(event, self)
                    yield event
        # The agent is free by now, for a reader who stops at the answer.
        final = FinalAnswerStep(run.steps[-1].action_output)
        self._observers.see(final, self)
        yield final

    @contextmanager
    def _alone(self, run: Run) -> Iterator[None]:
        model = as_model(self.model)
        about = {
            "agent.name": self.name,
            "provider.name": model.provider_name,
            "request.model": model.model_id,
        }
        if not self._busy.acquire(blocking=False):
            raise AgentSetupError(
                "This agent is already running. It holds one conversation: make one for each task."
            )
        self._run = run
        try:
            self.tools = toolbox.gather(
                self.tools.values()
            )  # Scripts add to the dict between runs.
            with run.under_way(), Span("invoke_agent", self.name, None, about) as run.span:
                yield
        finally:
            self._run = None
            self._busy.release()

    def _loop(self, run: Run) -> Generator[Event]:
        """Take steps until one has an answer."""
        for number in range(1, run.limit + 1):
            run.check()
            step, began, ending = ActionStep(number), time.time(), None
            try:
                yield from self._step(run, step)
            except AgentError as error:
                step.fail("cancelled" if error.state == "cancelled" else "model", str(error))
                ending = error
            except BaseException:
                step.fail("cancelled", say("stopped"))
                raise
            finally:
                step.timing = Timing(began, time.time() - began)
                self.memory.steps.append(step)
            step.reminder = history.remind(step, run.steps, steps_left=run.limit - number)
            run.steps.append(step)
            is_answered = (
                step.is_final_answer
            )  # A callback may take an answer back, but cannot pass an unchecked one.
            yield step
            if ending:
                raise ending
            if is_answered and step.is_final_answer:
                return
        last = f" The last step's error: {step.error!s:.500}" if step.error else ""
        raise AgentMaxStepsError(
            f"No answer after {counted(run.limit, 'step')}, the limit of `max_steps`.{last}"
        )

    def _step(self, run: Run, step: ActionStep) -> Generator[Event]:
        reply = yield from self._ask(run)
        step.model_output, step.token_usage = reply.text, reply.usage
        step.finish, step.carried = reply.finish, reply.carried
        if reply.finish == "refusal":
            raise AgentError(f"The model refused the task. {reply.text}".rstrip(), "refused")
        if problem := self._read(step, reply):
            if not reply.text.strip():
                problem = say("empty", advice=problem)
            step.fail("parse", say("cut-off") if reply.finish == "length" else problem)
            return
        yield Action(step.step_number, step.thought, step.code_action, tuple(step.tool_calls))
        run.check()
        yield from self._act(run, step)
        run.check()
        if step.is_final_answer:
            try:
                step.action_output = self._answers.accept(step.action_output, self.memory, self)
            except RejectedAnswerError as reason:
                step.fail("answer", cap(say("wrong-answer", reason=reason), self._limit))

    def _ask(self, run: Run) -> Generator[TextDelta, None, Reply]:
        model = as_model(self.model)
        too_long: ContextOverflowError | None = None
        refused: tuple[Message, ...] = ()
        while run.room < len(history.ROOMS):
            messages = self._history(history.ROOMS[run.room])
            request = Request(
                messages, on_text=run.pass_on if self.stream_outputs else None, abandoned=run.over
            )
            try:
                if messages != refused:
                    return (yield from run.ask(model, self._request(run, request)))
            except ContextOverflowError as error:
                too_long, refused = error, messages
            except ModelError as error:
                raise AgentError(str(error), "model_error") from error
            run.room += 1
        advice = "Shortening the history did not help: give a shorter task or fewer tools, or use a larger context."
        raise AgentError(f"{too_long}\n{advice}", "context_overflow") from too_long

    def _history(self, room: history.Room) -> tuple[Message, ...]:
        return history.write(self.system_prompt, self.memory.steps, self._write_step, room)

    @abstractmethod
    def _equipped(self, run: Run) -> AbstractContextManager[str]:
        """Hold what acting needs for the length of a run, and give what the model is told besides its task."""

    @abstractmethod
    def _write_prompt(self, task: str) -> str:
        """Give the system prompt for a conversation that begins with `task`."""

    @abstractmethod
    def _request(self, run: Run, request: Request) -> Request:
        """Add how the model is to reply."""

    @abstractmethod
    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        """Put the reply's code or calls in the step, or say why there are none."""

    @abstractmethod
    def _act(self, run: Run, step: ActionStep) -> Iterable[Event]:
        """Run what `_read` found, and put the outcome in the step."""

    @abstractmethod
    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        """Give a past step as messages, with at most `limit` characters of each result."""
