"""Asking whether a call may be made."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from toolpen_runtime.broker.audit import CallRefused
from toolpen_runtime.broker.host_tools import wait_for

Approver = Callable[..., Any]
"""Takes a tool's name, its arguments and, if it has a third parameter, the reason for asking."""


current_consent: ContextVar[tuple[str | None, Approver | None]] = ContextVar(
    "current_consent", default=(None, None)
)
"""The tool that a broker has just had approved, and its approver, so that nobody is asked twice."""


def require_approval(
    approver: Approver | None, name: str, arguments: dict[str, Any], reason: str | None = None
) -> None:
    """Raise CallRefused unless the approver says yes. `reason` is the flow rule's, if it asks."""
    if approver:
        why = reason or f"`{name}` is marked as needing approval."
        try:
            verdict = wait_for(ask(approver, name, dict(arguments), why))
        except Exception as error:
            raise CallRefused(
                f"`{name}` was not called, as asking for approval failed: {error}"
            ) from error
        if verdict is True:  # Only a plain yes will do: the text "no" is true as well.
            return
    if reason:
        outcome = "that was refused" if approver else "nobody can be asked"
        raise CallRefused(
            f"The call was not made, as it needs approval, and {outcome}. {reason} Do not try "
            "another way round: finish the task without it, and tell the user in your answer."
        )
    if approver:
        raise CallRefused(f"The call to `{name}` was not approved. Do not try it again.")
    raise CallRefused(
        f"`{name}` needs approval, and there is nobody to ask. Whoever runs it must pass "
        f"`approve=` to the agent or to `load_pack`, or `--approve {name}` to the command."
    )


def ask(approver: Approver, name: str, arguments: dict[str, Any], reason: str) -> Any:
    """Call an approver, with the reason too if it has a parameter for that."""
    try:
        parameters = inspect.signature(approver).parameters
    except ValueError:
        return approver(name, arguments)
    kinds = [parameter.kind for parameter in parameters.values()]
    if "reason" in parameters:
        return approver(name, arguments, reason=reason)
    positional = [
        parameter
        for parameter in parameters.values()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    # A third parameter with a default of its own, as in `lambda name, arguments, seen=seen`, is
    # there for another purpose.
    if len(positional) > 2 and positional[2].default in (inspect.Parameter.empty, None, ""):
        return approver(name, arguments, reason)
    if inspect.Parameter.VAR_KEYWORD in kinds:
        return approver(name, arguments, reason=reason)
    return approver(name, arguments)
