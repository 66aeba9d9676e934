"""Turning the steps of the analysis into the places of a finding."""

from __future__ import annotations

from collections.abc import Iterable

from toolpen_lint.files.findings import Place
from toolpen_lint.flow.domain.effects import Effect
from toolpen_lint.flow.domain.taint import Step
from toolpen_lint.project.scopes import Module


def main_step(effect: Effect, module: Module) -> Step:
    """Return the last step in `module` on the way to an effect: itself, or a call that leaves."""
    return next(
        (step for step in (effect.at, *reversed(effect.calls)) if step.module is module), effect.at
    )


def labelled(steps: Iterable[Step]) -> list[Place]:
    return [step.module.place(step.node, f"{step.action} `{step.name}`") for step in steps]


def locate(effect: Effect, module: Module, label: str) -> tuple[Place, list[Place]]:
    """Return the main place of a finding about an effect, and the calls that lead to it."""
    main = main_step(effect, module)
    way = labelled(effect.calls)
    if way:
        way.append(effect.at.module.place(effect.at.node, label))
    return main.module.place(main.node), way


def position(step: Step) -> str:
    """Return a step's file, line and column, as the key of a flaw."""
    line, column = getattr(step.node, "lineno", 0), getattr(step.node, "col_offset", 0)
    return f"{step.module.path}:{line}:{column}"
