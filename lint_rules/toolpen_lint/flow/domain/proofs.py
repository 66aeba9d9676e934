"""Keeping track of what the tests on the way to some point have proved."""

from __future__ import annotations

from toolpen_lint.flow.domain.marks import (
    ALIKE,
    HOST,
    KEPT,
    PATH,
    SCHEME,
    SYNTAX,
    URL,
    Mark,
    Proofs,
    both,
    common,
)
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Either,
    Text,
    Value,
    Verdict,
    marks_of,
    options_of,
)

NOTHING: Proofs = {}
UNDECIDED = Either((TRUE, FALSE))


def proof_about(value: Value, harms: int, *, of_sources: bool = False) -> Proofs:
    """Give the proof that a value is safe against `harms`.

    A test of an argument clears all that is made from it. A test of something made from it, such as a file's
    extension, clears only that thing, unless `of_sources` says that it speaks for the whole, as a test of where a
    path leads does.
    """
    proofs: Proofs = {}
    if not harms or not value.varies:
        return proofs
    is_alone = all(
        type(option) is not Text or len(option.parts) == 1 for option in options_of(value)
    )
    for mark in marks_of(value):
        if of_sources or (is_alone and (mark.form <= ALIKE or mark.form == SYNTAX)):
            proofs[mark.source] = harms
        elif mark.form == HOST and harms & URL:
            proofs[mark.source] = URL
        elif mark.form == SCHEME:
            proofs[mark.source] = PATH
        elif mark.form <= KEPT and mark.trail:
            proofs[mark.source, mark.form, mark.trail] = harms
    return proofs


def with_proofs(value: Value, proofs: Proofs) -> Value:
    """Give a value with its marks made as safe as the proofs allow."""

    if not proofs or not value.varies:
        return value
    if type(value) is not Text:
        return value.rebuild(lambda inner: with_proofs(inner, proofs))
    parts = value.parts
    for index, mark in enumerate(value.parts):
        if type(mark) is Mark:
            source, safe, form, trail = mark
            harms = proofs.get(source, 0) | (
                proofs.get((source, form, trail), 0) if form <= KEPT else 0
            )
            if harms & ~safe:
                parts = (
                    *parts[:index],
                    Mark(source, safe | harms, form, trail),
                    *parts[index + 1 :],
                )
    return value if parts is value.parts else Text(parts, value.resolved)


def verdict(if_true: Proofs, if_false: Proofs) -> Value:
    """Give the outcome of a test."""
    return Verdict(if_true, if_false) if if_true or if_false else UNDECIDED


def outcomes(value: Value) -> tuple[Proofs | None, Proofs | None]:
    """Give what is proved if a value is true, and if it is false. None stands for an outcome that cannot happen."""
    if value is TRUE:
        return NOTHING, None
    if value is FALSE or value is NONE:
        return None, NOTHING
    if type(value) is Verdict:
        return value.if_true, value.if_false
    if type(value) is Either and value.varies:
        found = [option for option in value.options if type(option) is Verdict]
        if found:
            if_true, if_false = found[0].if_true, found[0].if_false
            for other in found[1:]:
                if_true, if_false = common(if_true, other.if_true), common(if_false, other.if_false)
            return if_true, if_false
    return NOTHING, NOTHING


def negated(value: Value) -> Value:
    """Give `not value`."""
    if_true, if_false = outcomes(value)
    if if_true is None or if_false is None:
        return TRUE if if_true is None else FALSE
    return verdict(if_false, if_true)


def verdict_of_returns(returns: list[tuple[Value, Proofs]]) -> Verdict | None:
    """Give what a function's result proves, as that of `is_safe(path)` or of `problem_with(path)` does."""
    sides: list[Proofs | None] = [None, None]
    for value, proofs in returns:
        found = outcomes(value)
        if type(value) is Text:
            found = (None, NOTHING) if value.constant == "" else (NOTHING, None)
        elif type(value) not in (Verdict, Either) and found[0] is not None:
            found = NOTHING, None
        for index, extra in enumerate(found):
            if extra is not None:
                side = sides[index]
                sides[index] = (
                    both(proofs, extra) if side is None else common(side, both(proofs, extra))
                )
    return Verdict(sides[0] or NOTHING, sides[1] or NOTHING) if sides[0] or sides[1] else None
