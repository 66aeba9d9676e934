"""Which characters a check lets through, and what text of only those can no longer do."""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterable
from functools import lru_cache

from toolpen_lint.flow.domain.marks import (
    CLIMBING,
    DESERIALIZE,
    EVAL,
    PATH,
    ROOTED,
    SHELL,
    SQL,
    URL,
)

ALL = frozenset(string.printable)
_ATOM = (
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\{[\d,]*\}|\(\?P<\w+>|\(\?[a-zA-Z]*[:)]|\(\?<?[=!][^()]*\)|."
)
_STRUCTURE = frozenset({"(", ")", "|", "*", "+", "?", "^", "$", r"\A", r"\Z", r"\z", r"\b"})


def harmless_with(allowed: Iterable[str]) -> int:
    """Give the kinds of harm that text made of only these characters cannot do."""
    allowed = frozenset(allowed)
    harms = 0
    if allowed.isdisjoint(";|&$`<>()'\""):
        harms |= SHELL
    if allowed.isdisjoint("'\";(") and not {" ", "="} <= allowed:
        harms |= SQL
    if (
        "(" not in allowed or len(allowed.intersection(string.ascii_letters)) <= 2
    ):  # The `e` of a number is no name.
        harms |= EVAL
    if "/" not in allowed:
        harms |= PATH
    elif "." not in allowed:
        harms |= CLIMBING
    if allowed.isdisjoint("/@#?:."):
        harms |= URL
    if allowed.isdisjoint(".!"):
        harms |= DESERIALIZE
    return harms


def harmless_without(removed: str) -> int:
    """Give the kinds of harm that text cannot do once it is known not to hold this."""
    return {"/": PATH, "..": CLIMBING, ".": CLIMBING}.get(removed, 0)


@lru_cache(maxsize=256)
def harmless_if_matching(pattern: str) -> int:
    """Give the kinds of harm that text cannot do if all of it matches a regular expression."""
    allowed: set[str] = set()
    for atom in re.findall(_ATOM, pattern[:1000], re.DOTALL):
        if atom not in _STRUCTURE and not atom.startswith(("{", "(?")):
            allowed |= _matched_by(atom, ALL)
    first = re.match(_ATOM, pattern.lstrip("^("))
    is_relative = first is not None and "|" not in pattern and "/" not in _matched_by(first[0], ALL)
    return harmless_with(allowed) | (ROOTED if is_relative else 0)


@lru_cache(maxsize=256)
def harmless_if_lacking(pattern: str) -> int:
    """Give the kinds of harm that text cannot do if a regular expression of one character finds nothing in it."""
    atoms = [
        atom
        for atom in re.findall(_ATOM, pattern[:1000], re.DOTALL)
        if atom not in ("+", "*", "(", ")")
    ]
    return harmless_with(ALL - _matched_by(atoms[0], frozenset())) if len(atoms) == 1 else 0


@lru_cache(maxsize=256)
def _matched_by(atom: str, if_unreadable: frozenset[str]) -> frozenset[str]:
    # One atom is tried on one character at a time, so no pattern in the checked code can make this slow.
    try:
        with warnings.catch_warnings(action="ignore"):
            return frozenset(filter(re.compile(atom).fullmatch, ALL))
    except (re.error, OverflowError):
        return if_unreadable
