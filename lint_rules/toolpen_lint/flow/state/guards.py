"""The tests that make an argument safe, and what each of them proves."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.characters import harmless_with, harmless_without
from toolpen_lint.flow.domain.combining import ends_host, unsafe_arguments
from toolpen_lint.flow.domain.containers import contents, each
from toolpen_lint.flow.domain.marks import (
    EVAL,
    EVERYTHING,
    HOST,
    KEPT,
    PART,
    PATH,
    PROGRAM,
    ROOTED,
    SYNTAX,
    URL,
    VARIABLE,
    Proofs,
    both,
)
from toolpen_lint.flow.domain.proofs import NOTHING, UNDECIDED, negated, proof_about, verdict
from toolpen_lint.flow.domain.values import (
    FALSE,
    TRUE,
    UNKNOWN,
    Group,
    Library,
    Singleton,
    Text,
    Value,
    constant_of,
    marks_of,
    options_of,
    texts_of,
)
from toolpen_lint.flow.state.environment import is_opt_out

PARENTS = "parents of a path"
COMMON_PATH = "common start of paths"


def compare(left: Value, operator: ast.cmpop, right: Value) -> Value:
    """Give the outcome of a comparison."""
    kind = type(operator)
    if kind in (ast.Is, ast.IsNot, ast.Eq, ast.NotEq) and type(right) is Singleton:
        outcome = _is(left, right)
    elif kind in (ast.Eq, ast.NotEq, ast.In, ast.NotIn) and _is_opt_out(left):
        outcome = FALSE
    elif not left.varies and not right.varies:
        return UNDECIDED
    elif kind in (ast.Eq, ast.NotEq, ast.Is, ast.IsNot):
        outcome = verdict(_equal(left, right) or _equal(right, left), NOTHING)
    elif kind in (ast.In, ast.NotIn):
        outcome = _contains(right, left)
    else:
        return all_within(left, right) if kind is ast.LtE and type(right) is Group else UNDECIDED
    return negated(outcome) if kind in (ast.IsNot, ast.NotEq, ast.NotIn) else outcome


def _is_opt_out(value: Value) -> bool:
    return not value.varies and any(
        m.source.kind == VARIABLE and is_opt_out(m.source.name) for m in marks_of(value)
    )


def _is(left: Value, right: Value) -> Value:
    if type(left) is Singleton:
        return TRUE if left is right else FALSE
    # A check's result is compared with `None` as often as it is tested for truth.
    return left if right is TRUE else negated(left)


def _equal(tested: Value, other: Value) -> Proofs:
    if type(tested) is Library and tested.name == COMMON_PATH and tested.address:
        return confined(tested.address)
    if type(tested) is Library:
        return NOTHING
    if all(text.resolved for text in texts_of(tested)):
        return confined(tested)
    others = {
        mark.source: mark
        for mark in marks_of(other)
        if mark.safe & PATH == PATH and mark.form in (KEPT, PART)
    }
    if any(mark.source in others and mark.form < PART for mark in marks_of(tested)):
        return proof_about(tested, PATH)  # As in `name == Path(name).name`.
    return proof_about(tested, EVERYTHING) if _is_independent(other, tested) else NOTHING


def _is_independent(value: Value, tested: Value) -> bool:
    return not value.varies or {m.source for m in marks_of(value)}.isdisjoint(
        m.source for m in marks_of(tested)
    )


def _contains(container: Value, member: Value) -> Value:
    if type(container) is Library and container.name == PARENTS and container.address:
        return verdict(confined(container.address), NOTHING)
    if not member.varies:
        # As in `if ".." in name`. In a loop over several such texts, each is ruled out in turn.
        harms = 0
        for text in texts_of(member):
            harms |= harmless_without(text.constant or "")
        return verdict(NOTHING, proof_about(container, harms, of_sources=harms != PATH))
    return all_within(member, container) if _is_independent(container, member) else UNDECIDED


def all_within(members: Value, allowed: Value) -> Value:
    """Give the outcome of a test that a text, or each of several, is among some that the model did not choose."""
    characters = constant_of(allowed)
    if type(allowed) is Group and not allowed.keys:
        texts = [constant_of(option) for entry in contents(allowed) for option in options_of(entry)]
        if len(texts) > 9 and all(text is not None and len(text) == 1 for text in texts):
            characters = "".join(map(str, texts))
    harms = EVERYTHING if characters is None else harmless_with(characters)
    tested = each(members) if type(members) is Group else members
    # A command whose first word is on a list, or a module whose package is, is no longer the model's free choice.
    chosen = proof_about(tested, PROGRAM, of_sources=True) if characters is None else NOTHING
    return verdict(both(proof_about(tested, harms), chosen), NOTHING)


def confined(path: Value, folder: Value = UNKNOWN) -> Proofs:
    """Give what follows from a path being inside a folder. Unless it was resolved, `..` can still lead out."""
    if unsafe_arguments(folder, PATH):
        return NOTHING
    return proof_about(
        path, PATH if all(text.resolved for text in texts_of(path)) else ROOTED, of_sources=True
    )


def starts_with(text: Text, prefix: Value) -> Value:
    """Give the outcome of `text.startswith(prefix)`."""
    if text.resolved:
        return verdict(confined(text, prefix), NOTHING)
    starts = texts_of(each(prefix) if type(prefix) is Group else prefix)
    if any(start.constant == "/" for start in starts):
        # Text that starts with a slash is an absolute path, but after a host it is only that host's path.
        return verdict(proof_about(text, URL), proof_about(text, ROOTED))
    if any(start.constant == ".." for start in starts):
        return verdict(NOTHING, proof_about(text, harmless_without(".."), of_sources=True))
    if all(
        start.constant is None or ("://" in start.constant and ends_host(start.constant))
        for start in starts
    ):
        return verdict(proof_about(text, URL), NOTHING)
    is_address = all(start.prefix.startswith("http") for start in starts)
    return verdict(proof_about(text, PATH), NOTHING) if is_address else UNDECIDED


def ends_with(text: Text, suffix: Value) -> Value:
    """Give the outcome of `text.endswith(suffix)`, which proves something only of a host, and only from a dot on."""
    ends = texts_of(each(suffix) if type(suffix) is Group else suffix)
    return (
        verdict(_of_form(text, HOST, URL), NOTHING)
        if all(end.prefix[:1] in "." for end in ends)
        else UNDECIDED
    )


def address_property(text: Text, name: str) -> Value | None:
    """Give the outcome of asking whether the address of a host is public."""
    if name not in ("is_global", "is_private"):
        return None
    proofs = _of_form(text, HOST, URL)
    return verdict(proofs, NOTHING) if name == "is_global" else verdict(NOTHING, proofs)


def is_instance(value: Value, classes: Value) -> Value:
    """Give the outcome of `isinstance`: a number is harmless, and so is code whose every node is of a listed kind."""
    if not value.varies:
        return UNDECIDED
    listed = contents(classes) if type(classes) is Group else [classes]
    if all(type(cls) is Library and cls.name in ("int", "float", "bool") for cls in listed):
        return verdict(proof_about(value, EVERYTHING), NOTHING)
    return verdict(_of_form(value, SYNTAX, EVAL), NOTHING)


def _of_form(value: Value, form: int, harms: int) -> Proofs:
    return {mark.source: harms for mark in marks_of(value) if mark.form == form}
