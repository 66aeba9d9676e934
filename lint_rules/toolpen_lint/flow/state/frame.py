"""The state of one function while it is being read."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.flow.domain.effects import Effect, Kind, Summary
from toolpen_lint.flow.domain.facts import NO_FACTS, with_facts
from toolpen_lint.flow.domain.operations import union_pair
from toolpen_lint.flow.domain.taint import Facts, Step, combined_facts, common_facts
from toolpen_lint.flow.domain.values import UNKNOWN, Value, taints_of

if TYPE_CHECKING:
    from toolpen_lint.flow.interpreter.interpreter import Interpreter
    from toolpen_lint.project.scopes import Scope

MAX_PARAMETRIC_EFFECTS = 400


class State(NamedTuple):
    """What is known at one point of a function."""

    variables: dict[str, Value]
    facts: Facts


def merge(states: list[State]) -> State:
    """Return what is known where several ways through a function meet. The first state is used up."""
    variables, facts = states[0]
    for other in states[1:]:
        for name, value in () if other.variables == variables else other.variables.items():
            known = variables.get(name)
            if known is value:
                continue
            # What one way proved is about to be forgotten, so it goes into the value that came that way.
            if other.facts is not facts:
                value = with_facts(value, other.facts)
                known = known and with_facts(known, facts)
            variables[name] = value if known is None else union_pair(known, value)
        facts = common_facts(facts, other.facts)
    return State(variables, facts)


class Frame:
    """One reading of a function's body, or of the statements that make a variable outside any function."""

    def __init__(
        self,
        interpreter: Interpreter,
        scope: Scope,
        outer: Scope,
        summary: Summary,
        variables: dict[str, Value],
    ) -> None:
        self.interpreter = interpreter
        self.scope = scope
        self.outer = outer  # Where a name that is not among the variables is looked up.
        self.module = scope.module
        self.summary = summary
        self.variables = variables
        self.facts = NO_FACTS
        self.is_tool = False  # Whether this is the tool's own function, whose arguments are the model's and no slots.
        self.receiver = ""  # The name of `self`, in a method.
        self.returns: list[tuple[Value, State]] = []
        self.yields: list[Value] = []
        self.loop_exits: list[State] = []
        self.rebound: set[str] = set()
        self.changed: set[str] = set()
        self.written: Value = (
            UNKNOWN  # What was last written to a file, in case that file is then run.
        )
        self.written_path: Value = UNKNOWN
        self.recorded = 0
        self.nested: set[ast.AST] = set()

    def snapshot(self, facts: Facts = NO_FACTS) -> State:
        """Copy the present state, adding some proofs."""
        return State(
            self.variables.copy(), combined_facts(self.facts, facts) if facts else self.facts
        )

    def assume(self, facts: Facts) -> None:
        """Take something as proved from here on."""
        self.facts = combined_facts(self.facts, facts)

    def step(self, node: ast.AST, action: str = "", name: str = "") -> Step:
        return Step(self.module, node, action, name)

    def emit(self, kind: Kind, node: ast.AST, name: str, value: Value = UNKNOWN) -> None:
        """Record something that the code does here."""
        self.record(Effect(kind, Step(self.module, node), name, value))

    def give_up(self, node: ast.AST, limit: str) -> None:
        """Record that the analysis stops short here."""
        self.summary.is_partial = True
        self.emit(Kind.UNFOLLOWED, node, limit)

    def note_import(self, node: ast.AST, name: str) -> None:
        """Record that the code uses something from outside the project."""
        if name not in self.summary.effects:
            self.summary.effects[name] = Effect(Kind.IMPORT, Step(self.module, node), name)

    def record(self, effect: Effect) -> None:
        summary, value = self.summary, effect.value
        self.recorded += 1
        if not value.tainted:
            summary.effects.setdefault(
                (effect.kind, effect.at.node, effect.name, value.identity()), effect
            )
        elif self.is_tool:
            summary.effects[len(summary.effects)] = effect
        elif len(summary.parametric_effects) < MAX_PARAMETRIC_EFFECTS:
            # Trails are left out of the key: one way to a sink is enough, and the ways multiply.
            taints = tuple([taint[:3] for taint in taints_of(value)])
            key = effect.kind, effect.at.node, taints, getattr(value, "prefix", "")
            summary.parametric_effects.setdefault(key, effect)
        else:
            self.give_up(
                effect.at.node, f"{MAX_PARAMETRIC_EFFECTS} uses of one function's arguments"
            )

    def use(self, summary: Summary, node: ast.AST, action: str, name: str) -> None:
        """Record that this code does all that other code does."""
        if summary not in self.summary.uses:
            self.summary.is_partial |= summary.is_partial
            self.summary.is_approximate |= summary.is_approximate
            self.summary.uses[summary] = Step(self.module, node, action, name)
