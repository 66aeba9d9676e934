"""The loop that every agent shares: ask the model, act on its reply, and tell it what happened."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import Any

from toolpen_runtime.agents import history
from toolpen_runtime.agents.answers import AnswerRules, RejectedAnswerError
from toolpen_runtime.agents.errors import AgentError, AgentMaxStepsError
from toolpen_runtime.agents.prompts import paragraphs, render, truncate
from toolpen_runtime.agents.run import Run
from toolpen_runtime.agents.steps import (
    Action,
    ActionStep,
    Event,
    Memory,
    PlanningStep,
    TaskStep,
    TextDelta,
    Timing,
)
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.foreign import as_model
from toolpen_runtime.models.messages import Message, Reply, Request
from toolpen_sdk.text import counted


class StepLoop(ABC):
    """A subclass says how its model is prompted, and how a reply is read and carried out."""

    model: Any
    memory: Memory
    instructions: str | None
    planning_interval: int | None
    stream_outputs: bool
    _answers: AnswerRules
    _max_observation_length: int

    @abstractmethod
    def _write_prompt(self, task: str) -> str:
        """Return the system prompt for a conversation that begins with `task`."""

    @abstractmethod
    def _write_step(self, step: ActionStep, limit: int) -> list[Message]:
        """Return a past step as messages, with at most `limit` characters of each result."""

    @abstractmethod
    def _request(self, run: Run, request: Request) -> Request:
        """Add how the model is to reply."""

    @abstractmethod
    def _read(self, step: ActionStep, reply: Reply) -> str | None:
        """Put the reply's code or calls in the step, or return why there are none."""

    @abstractmethod
    def _act(self, run: Run, step: ActionStep) -> Iterable[Event]:
        """Run what `_read` found, and put the outcome in the step."""

    @property
    def system_prompt(self) -> str:
        """The system prompt, with `instructions` at its end."""
        tasks = [step.task for step in self.memory.steps if isinstance(step, TaskStep)]
        return paragraphs(self._write_prompt(tasks[0] if tasks else ""), self.instructions)

    def _loop(self, run: Run) -> Generator[Event]:
        """Take steps until one has an answer."""
        for number in range(1, run.max_steps + 1):
            run.check()
            if self.planning_interval and (number - 1) % self.planning_interval == 0:
                yield from self._plan(run)
                run.check()
            step, began, ending = ActionStep(number), time.time(), None
            try:
                yield from self._step(run, step)
            except AgentError as error:
                step.fail("cancelled" if error.state == "cancelled" else "model", str(error))
                ending = error
            except BaseException:
                step.fail("cancelled", render("stopped"))
                raise
            finally:
                step.timing = Timing(began, time.time() - began)
                self.memory.steps.append(step)
            step.reminder = history.reminder(step, run.logs, steps_left=run.max_steps - number)
            run.steps.append(step)
            # A callback may take an answer back, but cannot pass an unchecked one.
            was_answered = step.is_final_answer
            yield step
            if ending:
                raise ending
            if was_answered and step.is_final_answer:
                return
        message = f"No answer after {counted(run.max_steps, 'step')}, the limit of `max_steps`."
        if step.error:
            message += f" The last step's error: {step.error!s:.500}"
        raise AgentMaxStepsError(message)

    def _plan(self, run: Run) -> Generator[Event]:
        began = time.time()
        reply = yield from self._ask(run, for_a_plan=True)
        plan = PlanningStep(reply.text.strip(), reply.usage, Timing(began, time.time() - began))
        self.memory.steps.append(plan)
        run.steps.append(plan)
        yield plan

    def _step(self, run: Run, step: ActionStep) -> Generator[Event]:
        reply = yield from self._ask(run)
        step.model_output, step.token_usage = reply.text, reply.usage
        step.finish, step.carried = reply.finish, dict(reply.carried)
        if reply.finish == "refusal":
            raise AgentError(f"The model refused the task. {reply.text}".rstrip(), "refused")
        if problem := self._read(step, reply):
            if reply.finish == "length":
                problem = render("cut-off")
            elif not reply.text.strip():
                problem = render("empty", advice=problem)
            step.fail("parse", problem)
            return
        yield Action.of(step)
        run.check()
        yield from self._act(run, step)
        run.check()
        if step.is_final_answer:
            try:
                step.action_output = self._answers.accept(step.action_output, self.memory, self)
            except RejectedAnswerError as reason:
                step.fail("answer", self._truncated(render("wrong-answer", reason=reason)))

    def _ask(self, run: Run, *, for_a_plan: bool = False) -> Generator[TextDelta, None, Reply]:
        """Return the model's reply, shortening the history for as long as it is too long."""
        overflow: ContextOverflowError | None = None
        refused: tuple[Message, ...] = ()
        on_text = run.pass_on if self.stream_outputs else None
        while run.budgets:
            messages = self._history(run.budgets[0])
            if for_a_plan:
                messages = history.alternating([*messages, Message("user", render("plan"))])
            request = self._request(run, Request(messages, on_text=on_text, abandoned=run.over))
            if for_a_plan:
                request = replace(request, schema=None, wants_text=True)
            try:
                if messages != refused:
                    return (yield from run.ask(as_model(self.model), request))
            except ContextOverflowError as error:
                overflow, refused = error, messages
            except ModelError as error:
                raise AgentError(str(error), "model_error") from error
            del run.budgets[0]
        raise AgentError(
            f"{overflow}\nShortening the history did not help: give a shorter task or fewer tools, "
            "or use a larger context.",
            "context_overflow",
        ) from overflow

    def _history(self, budget: history.Budget) -> tuple[Message, ...]:
        turns = history.write(self.memory.steps, self._write_step, budget)
        return history.alternating([Message("system", self.system_prompt), *turns])

    def _truncated(self, text: str) -> str:
        return truncate(text, self._max_observation_length)
