"""The state of one function, and of one call, during interpretation."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

from toolpen_lint.flow.domain.effects import Effect, Kind, Request, Summary
from toolpen_lint.flow.domain.facts import NO_FACTS, condition_of_returns, with_facts
from toolpen_lint.flow.domain.operations import union_pair
from toolpen_lint.flow.domain.taint import LEAK, Facts, Step, combined_facts, common_facts
from toolpen_lint.flow.domain.values import (
    NONE,
    NOT_YET,
    UNKNOWN,
    Closure,
    Condition,
    Container,
    Library,
    Singleton,
    Text,
    Union,
    Value,
    constant_of,
    options_of,
    taints_of,
)
from toolpen_lint.project.scopes import Scope, last_name

MAX_PARAMETRIC_EFFECTS = 400


Arguments = dict[str | int, Value]
_LISTS_OF_PROBLEMS = frozenset({"errors", "problems", "issues", "violations", "reasons"})
_NO_LIBRARY = Library("")


class Evaluator(Protocol):
    """What the state and the library models need from the interpreter, which builds on them."""

    follows_definitions: bool
    selector: Text | None

    def evaluate(self, frame: Frame, node: ast.expr, /) -> Value: ...
    def run(self, frame: Frame, body: list[ast.stmt], /) -> bool: ...
    def call(self, callee: Value, call: Call) -> Value: ...
    def run_tool(self, frame: Frame, function: Closure, call: Call) -> None: ...
    def spend(self, statements: int) -> None: ...
    def summary_for(self, scope: Scope, key: object) -> tuple[Summary, bool]: ...
    def guarded(
        self, frame: Frame, node: ast.AST, work: Callable[[], Value | None]
    ) -> Value | None: ...
    def note_output(self, frame: Frame, node: ast.AST, value: Value) -> None: ...
    def note_leak(self, frame: Frame, node: ast.AST, how: str, value: Value) -> None: ...


class State(NamedTuple):
    """What is known at one point of a function."""

    variables: dict[str, Value]
    facts: Facts


def merge(states: list[State]) -> State:
    """Return what is known where several paths meet. The first state is changed in place."""
    flags = _flags(states)
    variables, facts = states[0]
    for other in states[1:]:
        differing = () if other.variables == variables else other.variables.items()
        for name, value in differing:
            known = variables.get(name)
            if known is value:
                continue
            # One path's facts are about to be dropped, so they go into its value.
            if other.facts is not facts:
                value = with_facts(value, other.facts)
                known = known and with_facts(known, facts)
            variables[name] = value if known is None else union_pair(known, value)
        facts = common_facts(facts, other.facts)
    for name, implied in flags.items():
        others = (each for each in options_of(variables[name]) if type(each) is not Condition)
        variables[name] = Union((*others, implied))
    return State(variables, facts)


def _flags(states: list[State]) -> dict[str, Condition]:
    """Return what each variable implies that tells the paths apart, as `is_allowed = True` does."""
    first = states[0]
    if all(state.facts is first.facts for state in states):
        return {}
    # That an argument is empty is not worth carrying along.
    facts = [{k: sinks for k, sinks in state.facts.items() if not sinks & LEAK} for state in states]
    if all(each == facts[0] for each in facts):
        return {}
    names = {
        name
        for state in states
        for name, value in state.variables.items()
        if type(value) is Singleton or value in NOT_YET.values() or name in _LISTS_OF_PROBLEMS
    }
    found = {}
    for name in names:
        values = [state.variables.get(name, NONE) for state in states]
        if any(value is not values[0] for value in values):
            implied = condition_of_returns(list(zip(values, facts, strict=True)))
            if implied is not None and implied.if_true != implied.if_false:
                found[name] = implied
    return found


class Frame:
    """One interpretation of a function's body, or of the statements that set an outer variable."""

    def __init__(
        self,
        interpreter: Evaluator,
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
        # In the tool's own function, arguments are real sources and not placeholders.
        self.is_tool = False
        self.receiver = ""  # The name of `self`, in a method.
        self.returns: list[tuple[Value, State]] = []
        self.yields: list[Value] = []
        self.supplied: Collection[str | int] = ()  # The parameters that the model fills in.
        self.is_check_off = False  # Whether this point is reached only with a check turned off.
        self.unchecked_returns: set[int] = set()  # The indices of the returns at such points.
        self.continues: list[State] = []
        self.breaks: list[State] = []
        self.iterated: dict[str, Value] = {}  # What each loop's variable runs through.
        self.last_word: Value = NONE  # The last item put in a list, which may be a command.
        self.rebound: set[str] = set()
        self.changed: set[str] = set()
        self.written: Value = UNKNOWN  # The last text written to a file, in case that is then run.
        self.written_path: Value = UNKNOWN
        self.recorded = 0
        self.nested: set[ast.AST] = set()

    def snapshot(self, facts: Facts = NO_FACTS) -> State:
        """Copy the present state, adding some facts."""
        return State(self.variables.copy(), combined_facts(self.facts, facts))

    def assume(self, facts: Facts) -> None:
        """Take some facts as established from here on."""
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
            known = effect.kind, effect.at.node, effect.name, value.identity(), effect.request
            summary.effects.setdefault(known, effect)
        elif self.is_tool:
            summary.effects[len(summary.effects)] = effect
        elif len(summary.parametric_effects) < MAX_PARAMETRIC_EFFECTS:
            # Traces are left out of the key: one way to a sink is enough, and the ways multiply.
            taints = tuple([taint[:3] for taint in taints_of(value)])
            start: object = getattr(value, "prefix", "")
            if type(value) is Container:
                start = tuple(map(constant_of, value.entries.values()))
            key = effect.kind, effect.at.node, taints, start, effect.request
            summary.parametric_effects.setdefault(key, effect)
        else:
            self.give_up(
                effect.at.node, f"{MAX_PARAMETRIC_EFFECTS} uses of one function's arguments"
            )

    def use(self, summary: Summary, node: ast.AST, action: str, name: str) -> None:
        """Record that this code does all that other code does."""
        if summary not in self.summary.uses:
            self.summary.is_partial |= summary.is_partial
            if summary.awaited:
                self.summary.awaited |= summary.awaited
            self.summary.is_approximate |= summary.is_approximate
            self.summary.uses[summary] = Step(self.module, node, action, name)


class Call:
    """A call's arguments, by position or keyword. `unplaced` is what a `*` or `**` may add."""

    __slots__ = ("arguments", "frame", "name", "node", "receiver", "unplaced", "written")

    def __init__(
        self, frame: Frame, node: ast.AST, arguments: Arguments, unplaced: Arguments | None = None
    ) -> None:
        self.frame = frame
        self.node = node
        self.arguments = arguments
        self.unplaced = unplaced or {}
        # The expression behind each argument, so that its object can be changed.
        self.written: dict[str | int, ast.expr] = {}
        self.name = ""  # Of the library's function, once that is known.
        self.receiver = _NO_LIBRARY  # That function, with the settings of its object.

    @property
    def positional(self) -> list[Value]:
        return [value for key, value in self.arguments.items() if type(key) is int]

    @property
    def keywords(self) -> Arguments:
        return {key: value for key, value in self.arguments.items() if type(key) is str}

    @property
    def first(self) -> Value:
        """The first argument, however it is passed."""
        return next(iter(self.arguments.values()), None) or self.unplaced.get("*", UNKNOWN)

    def find(self, *keys: str | int) -> Value | None:
        """Return the argument at the first of these positions or keywords that has one."""
        for key in keys:
            if key in self.arguments:
                return self.arguments[key]
        return None

    def get(self, *keys: str | int) -> Value:
        """Return an argument that the function requires, which a `*` or `**` may have supplied."""
        return self.find(*keys) or self.unplaced.get("*") or self.unplaced.get("**", UNKNOWN)

    @property
    def owner_name(self) -> str:
        """The last word of a method's receiver, such as "cursor" in `self.cursor.execute()`."""
        return last_name(getattr(getattr(self.node, "func", None), "value", self.node)).lower()

    def emit(self, kind: Kind, value: Value = UNKNOWN, request: Request | None = None) -> None:
        self.frame.record(Effect(kind, self.frame.step(self.node), self.name, value, (), request))

    def preceded_by(self, given: Arguments, written: ast.expr | None = None) -> Call:
        """Return this call with arguments put before its own, as a bound method passes them."""
        shift = sum(type(key) is int for key in given)
        moved = {
            key + shift if isinstance(key, int) else key: value
            for key, value in self.arguments.items()
        }
        call = Call(self.frame, self.node, given | moved, self.unplaced)
        call.written = {
            key + shift if isinstance(key, int) else key: node for key, node in self.written.items()
        }
        if written is not None:
            call.written[0] = written
        return call

    def invoke(
        self, callee: Value, arguments: Arguments, unplaced: Arguments | None = None
    ) -> Value:
        """Call something that was handed to the library, as the library would."""
        return self.frame.interpreter.call(callee, Call(self.frame, self.node, arguments, unplaced))
