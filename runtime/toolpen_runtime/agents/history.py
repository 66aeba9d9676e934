"""The conversation as it is sent, and made shorter when it no longer fits the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolpen_runtime.agents.arguments import read_images
from toolpen_runtime.agents.prompts import cap, paragraphs, say
from toolpen_runtime.agents.steps import ActionStep, TaskStep
from toolpen_runtime.models.messages import Message

UNLIMITED = 10**9


@dataclass(frozen=True)
class Room:
    """How many steps are sent, and how many characters of the last observation and of each earlier one."""

    steps: int = UNLIMITED
    last: int = UNLIMITED
    earlier: int = UNLIMITED


ROOMS = (Room(), Room(earlier=300), Room(steps=4, last=4000, earlier=300), Room(steps=1, last=600))
"""Tried in turn, each time that the model says a request is too long."""


def write(
    system: str,
    conversation: Sequence[TaskStep | ActionStep],
    write_step: Callable[[ActionStep, int], list[Message]],
    room: Room,
) -> tuple[Message, ...]:
    messages = [Message("system", system)]
    for message in _messages(conversation, write_step, room):
        # Many chat templates insist that the two sides take turns.
        if message.role == "user" == messages[-1].role:
            last = messages.pop()
            message = replace(
                last, text=paragraphs(last.text, message.text), images=last.images + message.images
            )
        messages.append(message)
    return tuple(messages)


def _messages(
    conversation: Sequence[TaskStep | ActionStep],
    write_step: Callable[[ActionStep, int], list[Message]],
    room: Room,
) -> Iterator[Message]:
    answered = [
        index
        for index, step in enumerate(conversation)
        if isinstance(step, ActionStep) and step.has_reply
    ]
    kept = answered[-room.steps :]
    current_task = max(
        (index for index, step in enumerate(conversation) if isinstance(step, TaskStep)), default=-1
    )
    for index, step in enumerate(conversation):
        if isinstance(step, TaskStep):
            limit = UNLIMITED if index == current_task else room.earlier
            if index == current_task or len(kept) == len(answered) or index >= kept[0] - 1:
                yield Message(
                    "user", paragraphs(cap(step.task, limit), step.note), images=step.images
                )
        elif index in kept:
            if index == kept[0] and len(kept) < len(answered):
                yield Message("user", say("steps-left-out", count=len(answered) - len(kept)))
            limit = room.last if index == kept[-1] else room.earlier
            yield from write_step(step, limit)
            if step.observations_images and limit == UNLIMITED:
                yield Message(
                    "user",
                    say("images"),
                    images=read_images("observations_images", step.observations_images),
                )


def remind(step: ActionStep, earlier: Sequence[ActionStep], *, steps_left: int) -> str:
    """Give what the model is told after a step's result. Small models repeat themselves for ever without it."""
    reminders = [] if step.error else [say("go-on")]
    if step.error and any(
        before.error and _attempt(before) == _attempt(step) for before in earlier
    ):
        reminders.append(say("repeated"))
    if steps_left == 1:
        reminders.append(say("last-step"))
    return " ".join(reminders)


def _attempt(step: ActionStep) -> object:
    """Give what a step tried, whatever words came with it."""
    return (
        step.code_action
        or [(call.name, call.arguments) for call in step.tool_calls]
        or step.model_output.strip()
    )


def write_text_step(step: ActionStep, limit: int) -> list[Message]:
    """Give a step in which the model wrote text, and is answered in text."""
    said = (step.model_output or "").removesuffix(step.imagined).strip()
    reply = Message(
        "assistant", cap(said, max(limit, 2000)) or "..."
    )  # Providers refuse an empty turn.
    if step.is_final_answer:
        return [reply]
    error = step.error and say("error", error=cap(str(step.error), limit))
    seen = "\n".join(filter(None, [cap(step.observations or "", limit).rstrip(), error])) or say(
        "nothing-printed"
    )
    return [reply, Message("user", f"{say('observation', text=seen)}\n{step.reminder}".rstrip())]
