"""Which characters a check lets through, and the kinds of sink that such text is safe for."""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    CLOSING_QUOTE,
    DESERIALIZE,
    EVAL,
    OPTION,
    PATH,
    PATH_TRAVERSAL,
    SHELL,
    SQL,
    URL,
    URL_PATH,
)

_PRINTABLE = frozenset(string.printable)
_MAX_PATTERN_LENGTH = 1000
_ATOM = (
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\{[\d,]*\}|\(\?P<\w+>|\(\?[a-zA-Z]*[:)]|\(\?<?[=!][^()]*\)|."
)
_STRUCTURE = frozenset({"(", ")", "|", "*", "+", "?", "^", "$", r"\A", r"\Z", r"\z", r"\b"})
_OPTIONAL = ("?", "*", "{0", "{,")
# What text is safe for once it is known to lack one of these.
_SAFE_WITHOUT = {
    "/": PATH | URL_PATH,
    "..": PATH_TRAVERSAL | URL_PATH,
    ".": PATH_TRAVERSAL | URL_PATH,
    "-": OPTION,
    "'": CLOSING_QUOTE,
    '"': CLOSING_QUOTE,
}
_SHELL_OPERATORS = frozenset(";|&$`")


def safe_with(allowed: Iterable[str]) -> int:
    """Return the kinds of sink that text made of only these characters is safe for."""
    allowed = frozenset(allowed)
    sinks = 0
    if allowed.isdisjoint(";|&$`<>()'\""):
        sinks |= SHELL
    if allowed.isdisjoint("'\";(") and not {" ", "="} <= allowed:
        sinks |= SQL
    # Two letters are the `e` and `E` of a number, and no name.
    if "(" not in allowed or len(allowed.intersection(string.ascii_letters)) <= 2:
        sinks |= EVAL
    for character in "/.-":
        if character not in allowed:
            sinks |= _SAFE_WITHOUT[character]
    if allowed.isdisjoint("/@#?:."):
        sinks |= URL
    if allowed.isdisjoint(".!"):
        sinks |= DESERIALIZE
    return sinks


def safe_without(*banned: str) -> int:
    """Return the kinds of sink that text is safe for if it holds none of some strings."""
    sinks = 0
    for text in banned:
        sinks |= _SAFE_WITHOUT.get(text, 0)
    starts = {text[:1] for text in banned if len(text) == 1 or text == "$("}
    if starts >= _SHELL_OPERATORS and "\n" in starts:
        sinks |= SHELL
    return sinks


@lru_cache(maxsize=256)
def safe_if_matching(pattern: str) -> int:
    """Return the kinds of sink that text is safe for if all of it matches a regular expression."""
    allowed: set[str] = set()
    for atom in _atoms(pattern):
        if atom not in _STRUCTURE and not atom.startswith(("{", "(?")):
            allowed |= _matched_by(atom, _PRINTABLE)
    sinks = safe_with(allowed) | safe_if_starting(pattern)
    if allowed.isdisjoint("/@#?") and re.search(r"(\\\.[a-z-]+){2}\)?(\$|\\Z)?$", pattern):
        sinks |= URL  # A host under a fixed domain.
    if re.search(r"\(\?!\.\*(\\\.){2}", pattern) or _has_only_lone_dots(_atoms(pattern)):
        sinks |= _SAFE_WITHOUT[".."]
    return sinks


@lru_cache(maxsize=256)
def safe_if_starting(pattern: str) -> int:
    """Return the kinds of sink that text is safe for if its start matches a regular expression."""
    sinks = OPTION if re.match(r"(\^|\\A)?\(\?!\\?-", pattern) else 0
    written = _atoms(pattern)
    optional = _optional_groups(written)
    # An optional group keeps its bracket, which says nothing of what comes first.
    atoms = [
        atom
        for index, atom in enumerate(written)
        if atom not in ("^", r"\A") and (atom[0] != "(" or index in optional)
    ]
    starts = [0, *(index + 1 for index, atom in enumerate(atoms) if atom == "|")]
    first = frozenset().union(*(_required_at(atoms, start) for start in starts))
    if "/" not in first:
        sinks |= ABSOLUTE_PATH
    if "-" not in first:
        sinks |= OPTION
    return sinks


@lru_cache(maxsize=256)
def safe_if_lacking(pattern: str) -> int:
    """Return the kinds of sink that text is safe for if a pattern finds nothing in it."""
    atoms = [atom for atom in _atoms(pattern) if atom not in ("+", "*", "(", ")", "(?:")]
    sinks = 0
    banned: set[str] = set()
    for choice in "\0".join(atoms).split("\0|\0"):
        if choice in ("^\0-", "^\0\\-"):
            sinks |= OPTION
        elif choice == "\\.\0\\.":
            sinks |= _SAFE_WITHOUT[".."]
        elif "\0" not in choice:
            banned |= _matched_by(choice, frozenset())
    return sinks | safe_with(_PRINTABLE - banned) | safe_without(*banned)


@lru_cache(maxsize=256)
def alternatives(pattern: str) -> tuple[str, ...]:
    """Split a pattern at each `|` outside its groups, as `^` and `$` hold for one side only."""
    found, depth = [""], 0
    for atom in re.findall(_ATOM, pattern, re.DOTALL):
        depth += _opens_group(atom) - (atom == ")")
        if atom == "|" and depth == 0:
            found.append("")
        else:
            found[-1] += atom
    return tuple(found)


def _opens_group(atom: str) -> bool:
    return atom[0] == "(" and atom[-1] != ")"


def _optional_groups(atoms: list[str]) -> set[int]:
    """Return where each group starts that may be left out."""
    opened, optional = [], set()
    for index, (atom, following) in enumerate(pairwise(atoms)):
        if _opens_group(atom):
            opened.append(index)
        elif atom == ")" and opened:
            start = opened.pop()
            if following.startswith(_OPTIONAL):
                optional.add(start)
    return optional


def _required_at(atoms: list[str], index: int) -> frozenset[str]:
    """Return the characters that can come at an atom: any, if that atom may be left out."""
    atom, following = [*atoms[index : index + 2], "|", "|"][:2]
    if atom in _STRUCTURE or atom[0] in "({" or following.startswith(_OPTIONAL):
        return _PRINTABLE
    return _matched_by(atom, _PRINTABLE)


def _has_only_lone_dots(atoms: list[str]) -> bool:
    """Return whether something other than a dot must follow each dot that a pattern admits."""
    return not any(
        "." in _matched_by(atom, _PRINTABLE) and "." in _required_at(atoms, index + 1)
        for index, atom in enumerate(atoms)
        if atom not in _STRUCTURE and not atom.startswith(("{", "(?"))
    )


def _atoms(pattern: str) -> list[str]:
    return re.findall(_ATOM, pattern[:_MAX_PATTERN_LENGTH], re.DOTALL)


@lru_cache(maxsize=256)
def _matched_by(atom: str, if_unreadable: frozenset[str]) -> frozenset[str]:
    # One atom is tried on one character at a time, so no pattern can make this slow.
    try:
        with warnings.catch_warnings(action="ignore"):
            return frozenset(filter(re.compile(atom).fullmatch, _PRINTABLE))
    except (re.error, OverflowError):
        return if_unreadable
