"""Naming a tool's parameters after what an API calls them, so that no two are confused."""

import itertools
import keyword
import re
from collections.abc import Iterable

from toolpen_templates.layout import python_name

MAX_NAME_LENGTH = 56

_USED_IN_BODY = ("client", "dict", "os")
_SYMBOLS = {"<=": "lte", ">=": "gte", "!=": "not", "<": "lt", ">": "gt", "!": "not", "~": "like"}


class ParameterNames:
    """Hands out names. A key that is a good name already keeps it, wherever it is listed."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._reserved = set(keys)
        self._taken: set[str] = set()

    def take(self, key: str, location: str) -> str:
        stem = _plain_name(key)
        if key.startswith("_"):
            variant = f"underscore_{stem}"
        else:
            variant = f"{stem.rstrip('_')}_in_{location}" if key in self._taken else stem
        numbered = (f"{stem.rstrip('_')}_{number}" for number in itertools.count(2))
        name = next(
            name
            for name in itertools.chain([stem, variant[:60]], numbered)
            if name not in self._taken and (name == key or name not in self._reserved)
        )
        self._taken.add(name)
        return name


def is_respelled(key: str, name: str) -> bool:
    """Tell whether a name differs from its key by more than case and separators."""

    def letters(text: str) -> str:
        return re.sub(r"(?<=.)[-_. ]", "", text).lower()

    return letters(key) != letters(name)


def _plain_name(key: str) -> str:
    spelled = re.sub("|".join(_SYMBOLS), lambda symbol: f" {_SYMBOLS[symbol[0]]} ", key)
    name = python_name(spelled)[:MAX_NAME_LENGTH]
    if not name[:1].isalpha():
        name = f"value_{name}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) or name in _USED_IN_BODY else name
