"""`Agent`: the options and methods that CodeAgent and ToolCallingAgent have in common."""

from __future__ import annotations

import os
import threading
import time
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from toolpen_runtime.agents import arguments, delegation, history, toolbox
from toolpen_runtime.agents.answers import AnswerRules
from toolpen_runtime.agents.errors import AgentError, AgentSetupError
from toolpen_runtime.agents.loop import StepLoop
from toolpen_runtime.agents.observing.observers import Observers
from toolpen_runtime.agents.observing.telemetry import Span
from toolpen_runtime.agents.options import Approver, Callbacks
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.smolagents_names import SmolagentsNames
from toolpen_runtime.agents.steps import (
    Event,
    FinalAnswerStep,
    LogLevel,
    Logs,
    Memory,
    RunResult,
    Timing,
)
from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.broker.host_tools import HostThread
from toolpen_runtime.models.foreign import as_model
from toolpen_runtime.models.formats.chat import write_messages

if TYPE_CHECKING:
    from toolpen_sdk.tool import Tool


class Agent(SmolagentsNames, StepLoop):
    """What CodeAgent and ToolCallingAgent have in common. An agent holds one conversation.

    Args:
        tools: Tools of toolpen, another framework, a pack or an MCP server, and named agents.
        model: A `Model`, or one of smolagents' models.
        max_steps: How many replies the model gets. After that, `run` raises AgentMaxStepsError.
        instructions: Added to the system prompt.
        planning_interval: Have the model write a plan first, and again after this many steps.
        output_type: A type that the answer is validated against and converted to.
        final_answer_checks: Functions of `(answer, memory, agent)`, or of fewer. A falsy result
            or an exception sends the model back to work.
        step_callbacks: Functions of `(step)` or `(step, agent)`, called after each ActionStep; or
            a dict of them by TaskStep, PlanningStep, ActionStep and FinalAnswerStep.
        approve: `approve(tool_name, arguments)`, or `approve(tool_name, arguments, reason)`. It
            must return True before a call that is marked `approval` or held by the flow rule.
        check_flows: With False, the flow rule holds no call.
        audit_log: A JSON Lines file to which each tool call is appended.
        name: The agent's name as another agent's tool.
        description: What it does, as another agent's tool.
        managed_agents: Agents that this one may call.
        add_base_tools: Add DuckDuckGoSearchTool and VisitWebpageTool.
        trust_host_tools: Give no warning for tools that declare grants but run in this process.
        max_observation_length: The most characters of a result or an error that the model reads.
        stream_outputs: Stream the model's text, as TextDelta events.
        return_full_result: Have `run` return a RunResult, however the run ends.
        verbosity_level: A LogLevel. By default INFO on a terminal or in a notebook, else OFF.

    Attributes:
        tools: The tools by name. It may be changed between runs.
        state: Values that the model can use by name. Those that you put here stay, and those of
            `additional_args` last as long as the conversation.
        task: The task of the latest run.
        memory: The conversation.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        model: Any,
        *,
        max_steps: int = 20,
        instructions: str | None = None,
        planning_interval: int | None = None,
        output_type: Any = None,
        final_answer_checks: Callbacks | None = None,
        step_callbacks: Callbacks | Mapping[Any, Callbacks] | None = None,
        approve: Approver | None = None,
        check_flows: bool = True,
        audit_log: str | os.PathLike[str] | None = None,
        name: str | None = None,
        description: str | None = None,
        managed_agents: Sequence[delegation.ManagedAgent] | None = None,
        add_base_tools: bool = False,
        trust_host_tools: bool = False,
        max_observation_length: int = 20_000,
        stream_outputs: bool = False,
        return_full_result: bool = False,
        verbosity_level: int | None = None,
        **unsupported: Any,
    ) -> None:
        arguments.refuse_unsupported(type(self), unsupported)
        as_model(model)
        self.model = model
        self.tools = toolbox.gather(tools, managed_agents, add_base_tools=add_base_tools)
        self.max_steps = arguments.positive("max_steps", max_steps)
        self.instructions = arguments.text("instructions", instructions)
        self.planning_interval = None
        if planning_interval is not None:
            self.planning_interval = arguments.positive("planning_interval", planning_interval)
        self.name = arguments.text("name", name)
        self.description = arguments.text("description", description)
        self.stream_outputs, self.return_full_result = stream_outputs, return_full_result
        self.memory = Memory()
        self.state: dict[str, Any] = {}
        self.task: str | None = None
        self._conversation_values: dict[str, Any] = {}
        self._introduced: dict[str, Any] = {}
        checks = arguments.functions("final_answer_checks", final_answer_checks)
        self._answers = AnswerRules(output_type, checks)
        self._observers = Observers(step_callbacks, verbosity_level, name)
        self._flows = FlowGuard(arguments.flag("check_flows", check_flows))
        self._host_thread = HostThread()
        self._broker_options: dict[str, Any] = {
            "approve": arguments.approver(approve),
            "audit_log": audit_log,
            "host_thread": self._host_thread,
        }
        self._max_observation_length = arguments.positive(
            "max_observation_length", max_observation_length
        )
        self._busy = threading.Lock()
        self._run: Run | None = None
        if not trust_host_tools:
            toolbox.warn_of_unenforced_grants(self.tools.values())

    @property
    def logs(self) -> Logs:
        """The steps since the last reset. `logs.save(path)` writes them as JSON Lines."""
        return Logs(self.memory.steps)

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
        """Return the answer to a task, or raise AgentError.

        Args:
            task: What to do.
            stream: Return an iterator of events: for each step an Action and an ActionStep, and
                last a FinalAnswerStep.
            reset: Start afresh. With False, the conversation and the code's variables go on.
            images: Pillow images for the model to look at.
            additional_args: Values for the model to use, by name.
            max_steps: The limit for this run.
            return_full_result: Return a RunResult, however the run ends.
        """
        if stream and return_full_result:
            raise AgentSetupError(
                "A stream has no RunResult. Leave out `stream` or `return_full_result`."
            )
        run = self._prepare(task, reset, images, additional_args, max_steps)
        return self._events(run) if stream else self._result(run, return_full_result)

    def __call__(self, task: str, **options: Any) -> Any:
        """The same as `run`."""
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
        """The same as `run`. Async tools run on this loop, and cancelling stops the run."""
        run = self._prepare(task, reset, images, additional_args, max_steps)
        return await run.on_a_thread(lambda: self._result(run, return_full_result))

    def interrupt(self) -> None:
        """Stop the run in progress, from any thread or a callback. Its state is "cancelled"."""
        if run := self._run:
            run.cancel()

    def as_tool(self, name: str | None = None, description: str | None = None) -> Tool:
        """Return a tool that hands its `task` to this agent."""
        name, description = name or self.name, description or self.description
        return delegation.AgentTool(self, name, description, self._answers.schema)

    def replay(self, path: str | os.PathLike[str] | None = None, *, detailed: bool = False) -> None:
        """Show the conversation again, or a saved one, uncut if `detailed`. Nothing is run."""
        from toolpen_runtime.agents.observing.display import Display
        from toolpen_runtime.agents.trace import read_trace

        display = Display(LogLevel.DEBUG if detailed else LogLevel.INFO, stderr=False)
        display.replay(self.memory.steps if path is None else read_trace(path))

    def write_memory_to_messages(self) -> list[dict[str, Any]]:
        """Return the conversation as the model would next be sent it, in OpenAI's chat form."""
        return write_messages(self._history(history.Budget()))

    def cleanup(self) -> None:
        """Stop the agent's cells, and close its tools and managed agents. It can run again."""
        tools = toolbox.gather(self.tools.values()).values()
        try:
            delegation.clean_up_managed(self, tools)
        finally:
            self._host_thread.close_tools(tools)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup()

    @abstractmethod
    def _equipped(self, run: Run) -> AbstractContextManager[str]:
        """Hold what acting needs during a run, and yield what the model is told beside the task."""

    def _prepare(
        self, task: object, reset: bool, images: object, values: object, max_steps: int | None
    ) -> Run:
        limit = arguments.positive("max_steps", self.max_steps if max_steps is None else max_steps)
        return Run(arguments.read_task(task, images), arguments.read_values(values), limit, reset)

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
        timing = Timing(began, time.time() - began)
        return RunResult(output, state, run.logs, run.logs.token_usage, timing, problem)

    def _events(self, run: Run) -> Generator[Event]:
        with self._running(run), self._equipped(run) as note:
            if run.reset:
                self.memory.reset()
                self._flows.reset()
            # A value of one word may be a recipient. A longer one may be a stranger's text.
            texts = [value for value in run.values.values() if isinstance(value, str)]
            words = [text for text in texts if len(text.split(maxsplit=1)) == 1]
            self._flows.begin([run.task.task, self.instructions or "", *words])
            self.memory.steps.append(replace(run.task, note=note))
            self._observers.see(run.task, self)
            with closing(self._loop(run)) as events:
                for event in events:
                    self._observers.see(event, self)
                    yield event
        # The agent is free by now, for a reader who stops at the answer.
        final = FinalAnswerStep(run.logs[-1].action_output)
        self._observers.see(final, self)
        yield final

    @contextmanager
    def _running(self, run: Run) -> Iterator[None]:
        model = as_model(self.model)
        attributes = {
            "agent.name": self.name,
            "provider.name": model.provider_name,
            "request.model": model.model_id,
        }
        if not self._busy.acquire(blocking=False):
            raise AgentSetupError(
                "This agent is already running. It holds one conversation: make one for each task."
            )
        self._run, self.task = run, run.task.task
        try:
            self.tools = toolbox.gather(self.tools.values())  # Scripts add to it between runs.
            self._update_state(run)
            with run.under_way(), Span("invoke_agent", self.name, None, attributes) as run.span:
                yield
        finally:
            self._run = None
            self._busy.release()

    def _update_state(self, run: Run) -> None:
        """Add a run's values to `state`, and leave in `run.values` all that is new to the model."""
        if run.reset:
            for name, value in self._conversation_values.items():
                if name in self.state and self.state[name] is value:
                    del self.state[name]
            self._conversation_values, self._introduced = {}, {}
        self._keep(run.values)
        for name, value in arguments.read_values(self.state, "state").items():
            if name not in self._introduced or self._introduced[name] is not value:
                run.values[name] = self._introduced[name] = value

    def _keep(self, values: Mapping[str, Any]) -> None:
        """Put values in `state` until the next reset."""
        self.state.update(values)
        self._conversation_values.update(values)
