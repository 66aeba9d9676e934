"""The tests that make an argument safe, and what each of them proves."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import contents, element_of
from toolpen_lint.flow.domain.facts import NO_FACTS, UNDECIDED, condition, facts_about, negated
from toolpen_lint.flow.domain.operations import ends_host, unsafe_arguments
from toolpen_lint.flow.domain.sanitizers import safe_with, safe_without
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    ALL_SINKS,
    DERIVED,
    ENVIRONMENT,
    EVAL,
    HOST,
    PATH,
    PROGRAM,
    STORED,
    SYNTAX,
    URL,
    Facts,
    combined_facts,
)
from toolpen_lint.flow.domain.values import (
    FALSE,
    TRUE,
    UNKNOWN,
    Container,
    Library,
    Singleton,
    Text,
    Value,
    constant_of,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.state.environment import is_opt_out

PARENTS = "parents of a path"
COMMON_PATH = "common start of paths"


def compare(left: Value, operator: ast.cmpop, right: Value) -> Value:
    """Return the outcome of a comparison."""
    kind = type(operator)
    if kind in (ast.Is, ast.IsNot, ast.Eq, ast.NotEq) and type(right) is Singleton:
        outcome = _is(left, right)
    elif kind in (ast.Eq, ast.NotEq, ast.In, ast.NotIn) and _is_opt_out(left):
        outcome = FALSE
    elif not left.tainted and not right.tainted:
        return UNDECIDED
    elif kind in (ast.Eq, ast.NotEq, ast.Is, ast.IsNot):
        outcome = condition(_equal(left, right) or _equal(right, left), NO_FACTS)
    elif kind in (ast.In, ast.NotIn):
        outcome = _contains(right, left)
    else:
        return (
            all_within(left, right) if kind is ast.LtE and type(right) is Container else UNDECIDED
        )
    return negated(outcome) if kind in (ast.IsNot, ast.NotEq, ast.NotIn) else outcome


def _is_opt_out(value: Value) -> bool:
    return not value.tainted and any(
        m.source.kind == ENVIRONMENT and is_opt_out(m.source.name) for m in taints_of(value)
    )


def _is(left: Value, right: Value) -> Value:
    if type(left) is Singleton:
        return TRUE if left is right else FALSE
    # A check's result is compared with `None` as often as it is tested for truth.
    return left if right is TRUE else negated(left)


def _equal(tested: Value, other: Value) -> Facts:
    if type(tested) is Library and tested.name == COMMON_PATH and tested.address:
        return confined(tested.address)
    if type(tested) is Library:
        return NO_FACTS
    if all(text.resolved for text in texts_of(tested)):
        return confined(tested)
    others = {
        taint.source: taint
        for taint in taints_of(other)
        if taint.safe & PATH == PATH and taint.form in (STORED, DERIVED)
    }
    if any(taint.source in others and taint.form < DERIVED for taint in taints_of(tested)):
        return facts_about(tested, PATH)  # As in `name == Path(name).name`.
    return facts_about(tested, ALL_SINKS) if _is_independent(other, tested) else NO_FACTS


def _is_independent(value: Value, tested: Value) -> bool:
    return not value.tainted or {m.source for m in taints_of(value)}.isdisjoint(
        m.source for m in taints_of(tested)
    )


def _contains(container: Value, member: Value) -> Value:
    if type(container) is Library and container.name == PARENTS and container.address:
        return condition(confined(container.address), NO_FACTS)
    if not member.tainted:
        # As in `if ".." in name`. In a loop over several such texts, each is ruled out in turn.
        sinks = 0
        for text in texts_of(member):
            sinks |= safe_without(text.constant or "")
        return condition(NO_FACTS, facts_about(container, sinks, of_sources=sinks != PATH))
    return all_within(member, container) if _is_independent(container, member) else UNDECIDED


def all_within(members: Value, allowed: Value) -> Value:
    """Return the outcome of a test that a text, or each of several, is among some that the model did not choose."""
    characters = constant_of(allowed)
    if type(allowed) is Container and not allowed.keys:
        texts = [constant_of(option) for entry in contents(allowed) for option in options_of(entry)]
        if len(texts) > 9 and all(text is not None and len(text) == 1 for text in texts):
            characters = "".join(map(str, texts))
    sinks = ALL_SINKS if characters is None else safe_with(characters)
    tested = element_of(members) if type(members) is Container else members
    # A command whose first word is on a list, or a module whose package is, is no longer the model's free choice.
    chosen = facts_about(tested, PROGRAM, of_sources=True) if characters is None else NO_FACTS
    return condition(combined_facts(facts_about(tested, sinks), chosen), NO_FACTS)


def confined(path: Value, folder: Value = UNKNOWN) -> Facts:
    """Return what follows from a path being inside a folder. Unless it was resolved, `..` can still lead out."""
    if unsafe_arguments(folder, PATH):
        return NO_FACTS
    return facts_about(
        path,
        PATH if all(text.resolved for text in texts_of(path)) else ABSOLUTE_PATH,
        of_sources=True,
    )


def starts_with(text: Text, prefix: Value) -> Value:
    """Return the outcome of `text.startswith(prefix)`."""
    if text.resolved:
        return condition(confined(text, prefix), NO_FACTS)
    starts = texts_of(element_of(prefix) if type(prefix) is Container else prefix)
    if any(start.constant == "/" for start in starts):
        # Text that starts with a slash is an absolute path, but after a host it is only that host's path.
        return condition(facts_about(text, URL), facts_about(text, ABSOLUTE_PATH))
    if any(start.constant == ".." for start in starts):
        return condition(NO_FACTS, facts_about(text, safe_without(".."), of_sources=True))
    if all(
        start.constant is None or ("://" in start.constant and ends_host(start.constant))
        for start in starts
    ):
        return condition(facts_about(text, URL), NO_FACTS)
    is_address = all(start.prefix.startswith("http") for start in starts)
    return condition(facts_about(text, PATH), NO_FACTS) if is_address else UNDECIDED


def ends_with(text: Text, suffix: Value) -> Value:
    """Return the outcome of `text.endswith(suffix)`, which proves something only of a host, and only from a dot on."""
    ends = texts_of(element_of(suffix) if type(suffix) is Container else suffix)
    return (
        condition(_of_form(text, HOST, URL), NO_FACTS)
        if all(end.prefix[:1] in "." for end in ends)
        else UNDECIDED
    )


def address_property(text: Text, name: str) -> Value | None:
    """Return the outcome of asking whether the address of a host is public."""
    if name not in ("is_global", "is_private"):
        return None
    facts = _of_form(text, HOST, URL)
    return condition(facts, NO_FACTS) if name == "is_global" else condition(NO_FACTS, facts)


def is_instance(value: Value, classes: Value) -> Value:
    """Return the outcome of `isinstance`: a number is harmless, and so is code whose every node is of a listed kind."""
    if not value.tainted:
        return UNDECIDED
    listed = contents(classes) if type(classes) is Container else [classes]
    if all(type(cls) is Library and cls.name in ("int", "float", "bool") for cls in listed):
        return condition(facts_about(value, ALL_SINKS), NO_FACTS)
    return condition(_of_form(value, SYNTAX, EVAL), NO_FACTS)


def _of_form(value: Value, form: int, sinks: int) -> Facts:
    return {taint.source: sinks for taint in taints_of(value) if taint.form == form}
