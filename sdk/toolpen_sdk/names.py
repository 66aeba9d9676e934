"""Which names a tool may have."""

import builtins
import keyword
import re

_PORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")

# The code cell defines these itself.
RESERVED_NAMES = frozenset({"final_answer", "search_tools", "help"})

# `site` and notebooks add builtins of their own, which must not change the verdict.
_BUILTINS = frozenset(
    name
    for name, value in vars(builtins).items()
    if getattr(value, "__module__", "builtins") in ("builtins", "io", "_io")
) - {"_"}


def spelling_problem(name: str) -> str | None:
    """Say why some provider would refuse this name or code could not call it, if so."""
    if not _PORTABLE.fullmatch(name):
        return "must be 1 to 64 ASCII letters, digits or underscores, and not begin with a digit"
    return "is a Python keyword" if keyword.iskeyword(name) else None


def name_problem(name: str) -> str | None:
    """Say why a name is not portable, if so: its spelling, or what it would hide in code."""
    if name in RESERVED_NAMES:
        return "hides a function that every agent's code is given"
    return "hides a Python builtin" if name in _BUILTINS else spelling_problem(name)


def portable_name(name: str) -> str:
    """Return the nearest portable spelling of a name from elsewhere, such as `get-weather`."""
    spelled = re.sub(r"[^A-Za-z0-9_]", "_", name)[:64]
    return f"tool_{spelled}"[:64] if name_problem(spelled) else spelled
