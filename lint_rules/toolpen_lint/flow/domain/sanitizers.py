"""Which characters a check lets through, and what text of only those can no longer do."""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterable
from functools import lru_cache

from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    DESERIALIZE,
    EVAL,
    PATH,
    PATH_TRAVERSAL,
    SHELL,
    SQL,
    URL,
)

ALL = frozenset(string.printable)
_ATOM = (
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\{[\d,]*\}|\(\?P<\w+>|\(\?[a-zA-Z]*[:)]|\(\?<?[=!][^()]*\)|."
)
_STRUCTURE = frozenset({"(", ")", "|", "*", "+", "?", "^", "$", r"\A", r"\Z", r"\z", r"\b"})


def safe_with(allowed: Iterable[str]) -> int:
    """Return the kinds of sink that text made of only these characters cannot do."""
    allowed = frozenset(allowed)
    sinks = 0
    if allowed.isdisjoint(";|&$`<>()'\""):
        sinks |= SHELL
    if allowed.isdisjoint("'\";(") and not {" ", "="} <= allowed:
        sinks |= SQL
    if (
        "(" not in allowed or len(allowed.intersection(string.ascii_letters)) <= 2
    ):  # The `e` of a number is no name.
        sinks |= EVAL
    if "/" not in allowed:
        sinks |= PATH
    elif "." not in allowed:
        sinks |= PATH_TRAVERSAL
    if allowed.isdisjoint("/@#?:."):
        sinks |= URL
    if allowed.isdisjoint(".!"):
        sinks |= DESERIALIZE
    return sinks


def safe_without(removed: str) -> int:
    """Return the kinds of sink that text cannot do once it is known not to hold this."""
    return {"/": PATH, "..": PATH_TRAVERSAL, ".": PATH_TRAVERSAL}.get(removed, 0)


@lru_cache(maxsize=256)
def safe_if_matching(pattern: str) -> int:
    """Return the kinds of sink that text cannot do if all of it matches a regular expression."""
    allowed: set[str] = set()
    for atom in re.findall(_ATOM, pattern[:1000], re.DOTALL):
        if atom not in _STRUCTURE and not atom.startswith(("{", "(?")):
            allowed |= _matched_by(atom, ALL)
    first = re.match(_ATOM, pattern.lstrip("^("))
    is_relative = first is not None and "|" not in pattern and "/" not in _matched_by(first[0], ALL)
    return safe_with(allowed) | (ABSOLUTE_PATH if is_relative else 0)


@lru_cache(maxsize=256)
def safe_if_lacking(pattern: str) -> int:
    """Return the kinds of sink that text cannot do if a regular expression of one character finds nothing in it."""
    atoms = [
        atom
        for atom in re.findall(_ATOM, pattern[:1000], re.DOTALL)
        if atom not in ("+", "*", "(", ")")
    ]
    return safe_with(ALL - _matched_by(atoms[0], frozenset())) if len(atoms) == 1 else 0


@lru_cache(maxsize=256)
def _matched_by(atom: str, if_unreadable: frozenset[str]) -> frozenset[str]:
    # One atom is tried on one character at a time, so no pattern in the checked code can make this slow.
    try:
        with warnings.catch_warnings(action="ignore"):
            return frozenset(filter(re.compile(atom).fullmatch, ALL))
    except (re.error, OverflowError):
        return if_unreadable
