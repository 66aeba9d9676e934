"""The conversation as it is sent, and made shorter when it no longer fits the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolpen_runtime.agents.arguments import read_images
from toolpen_runtime.agents.prompts import paragraphs, render, truncate
from toolpen_runtime.agents.steps import ActionStep, PlanningStep, Step, TaskStep
from toolpen_runtime.models.messages import Message

UNLIMITED = 10**9
MIN_REPLY_LENGTH = 2000
"""However short the history, this much of each of the model's own replies is kept."""

StepWriter = Callable[[ActionStep, int], list[Message]]


@dataclass(frozen=True)
class Budget:
    """How many steps are sent, and how many characters of the last result and of earlier ones."""

    steps: int = UNLIMITED
    last: int = UNLIMITED
    earlier: int = UNLIMITED


BUDGETS = (
    Budget(),
    Budget(earlier=300),
    Budget(steps=4, last=4000, earlier=300),
    Budget(steps=1, last=600),
)
"""Tried in turn, each time that the model says a request is too long."""


def write(
    conversation: Sequence[Step], write_step: StepWriter, budget: Budget
) -> Iterator[Message]:
    answered = [
        index
        for index, step in enumerate(conversation)
        if isinstance(step, ActionStep) and step.has_reply
    ]
    kept = answered[-budget.steps :]
    left_out = len(answered) - len(kept)
    latest = {type(step): index for index, step in enumerate(conversation)}
    for index, step in enumerate(conversation):
        is_latest = latest[type(step)] == index
        if isinstance(step, TaskStep):
            if is_latest or not left_out or index >= kept[0] - 1:
                task = truncate(step.task, UNLIMITED if is_latest else budget.earlier)
                yield Message("user", paragraphs(task, step.note), images=step.images)
        elif isinstance(step, PlanningStep):
            if step.plan.strip() and (is_latest or budget == Budget()):
                yield Message("user", render("plan"))
                yield Message("assistant", truncate(step.plan, budget.last))
                yield Message("user", render("follow-plan"))
        elif index in kept:
            if index == kept[0] and left_out:
                yield Message("user", render("steps-left-out", count=left_out))
            limit = budget.last if index == kept[-1] else budget.earlier
            yield from write_step(step, limit)
            if step.observations_images and limit == UNLIMITED:
                images = read_images("observations_images", step.observations_images)
                yield Message("user", render("images"), images=images)


def alternating(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Join the user's turns that follow each other, which many chat templates refuse."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == joined[-1].role == "user":
            last = joined.pop()
            text = paragraphs(last.text, message.text)
            message = replace(last, text=text, images=last.images + message.images)
        joined.append(message)
    return tuple(joined)


def reminder(step: ActionStep, earlier: Sequence[ActionStep], *, steps_left: int) -> str:
    """Return what the model is told after a result, without which small ones repeat themselves."""
    reminders = []
    if not step.error:
        reminders.append(render("go-on"))
    elif any(before.error and _attempt(before) == _attempt(step) for before in earlier):
        reminders.append(render("repeated"))
    if steps_left == 1:
        reminders.append(render("last-step"))
    return " ".join(reminders)


def _attempt(step: ActionStep) -> object:
    """Return what a step tried, whatever words came with it."""
    calls = [(call.name, call.arguments) for call in step.tool_calls]
    return step.code_action or calls or step.model_output.strip()


def write_text_step(step: ActionStep, limit: int) -> list[Message]:
    """Return a step in which the model wrote text, and is answered in text."""
    said = (step.model_output or "").removesuffix(step.imagined).strip()
    # Providers refuse an empty turn.
    said = truncate(said, max(limit, MIN_REPLY_LENGTH)) or "..."
    reply = Message("assistant", said, carried=step.carried)
    if step.is_final_answer:
        return [reply]
    lines = [truncate(step.observations or "", limit).rstrip()]
    if step.error:
        lines.append(render("error", error=truncate(str(step.error), limit)))
    seen = "\n".join(filter(None, lines)) or render("nothing-printed")
    return [reply, Message("user", f"{render('observation', text=seen)}\n{step.reminder}".rstrip())]
