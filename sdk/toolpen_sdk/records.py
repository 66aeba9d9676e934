"""Typed reading of tables that came from TOML or JSON."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from toolpen_sdk.errors import PackError, suggestion

T = TypeVar("T")

_KINDS = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a table",
}


class Record:
    """A table from outside. Every error about it says where it came from."""

    def __init__(self, data: object, place: str) -> None:
        self.place = place
        if not isinstance(data, dict):
            raise self.error(f"expected a table, not {type(data).__name__}")
        self.data: dict[str, Any] = data

    def error(self, problem: str) -> PackError:
        return PackError(f"In {self.place}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self.data.get(key)
        is_bool_for_int = kind is int and isinstance(value, bool)
        if value is not None and (is_bool_for_int or not isinstance(value, kind)):
            raise self.error(f"`{key}` must be {_KINDS[kind]}")
        return value

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Return a value of one type. Without a default it is required."""
        value = self.optional(key, kind)
        if value is not None:
            return value
        if default is None:
            raise self.error(f"`{key}` is missing")
        return default

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.get(key, list, [])
        if not all(isinstance(value, str) for value in values):
            raise self.error(f"`{key}` must be a list of strings")
        return tuple(values)

    def text_table(self, key: str) -> dict[str, str]:
        table = self.child(key)
        return {name: table.get(name, str) for name in table.data}

    def child(self, key: str, place: str | None = None) -> Record:
        return Record(self.get(key, dict, {}), place or f"`{key}` of {self.place}")

    def refuse_unknown(self, known: Iterable[str]) -> None:
        names = tuple(known)
        for key in self.data:
            if key not in names:
                hint = suggestion(key, names) or f" The settings are {', '.join(names)}."
                raise self.error(f"`{key}` is not a setting.{hint}")
