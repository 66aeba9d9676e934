"""Reading from and writing to lists and dictionaries."""

from __future__ import annotations

from collections.abc import Iterable

from toolpen_lint.flow.domain.operations import derived, map_taints, union, union_optional, widened
from toolpen_lint.flow.domain.taint import DERIVED, EQUIVALENT, STORED, Taint
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Container,
    Instance,
    Library,
    Text,
    Value,
    data_options,
    literal,
    options_of,
)


def sequence(items: Iterable[Value], rest: Value | None = None) -> Value:
    """Return a list, tuple or set."""
    return widened(Container(dict(enumerate(items)), rest))


def list_of(item: Value) -> Value:
    """Return a list of unknown length."""
    return widened(Container({}, item))


def mapping(
    entries: dict[str | int, Value], rest: Value | None = None, keys: Value | None = None
) -> Value:
    """Return a dictionary."""
    return widened(Container(entries, rest, keys or NONE))


def contents(container: Container) -> list[Value]:
    """Return all that a container may hold. Of a dictionary, that is its values."""
    known = list(container.entries.values())
    return [*known, container.rest] if container.rest else known


def keys_of(container: Container) -> Value:
    """Return what a dictionary's keys may be."""
    known: list[Value] = [literal(key) for key in container.entries if isinstance(key, str)]
    return union([*known, *(key for key in options_of(container.keys or NONE) if key is not NONE)])


def element_of(value: Value) -> Value:
    """Return what a loop over a value may see."""
    if type(value) is Text:
        return derived(value, form=EQUIVALENT)
    if type(value) is Container:
        return keys_of(value) if value.keys else union(contents(value))
    options = options_of(value)
    if len(options) > 1:
        return union(element_of(option) for option in data_options(value))
    return UNKNOWN


def item(value: Value, key: str | int | None, default: Value | None = None) -> Value:
    """Return `value[key]`, where a key of None is unknown. The key does not taint the result."""
    if type(value) is Container:
        if key in value.entries and (value.keys or type(key) is int):
            return value.entries[key]
        # A test of one item says nothing of the others.
        rest = value.rest and (
            map_taints(value.rest, _as_part) if value.rest.tainted else value.rest
        )
        is_any = key is None or (type(key) is int and key < 0)
        return union([*(value.entries.values() if is_any else ()), *filter(None, (rest, default))])
    if type(value) is Instance and type(key) is str and key in value.fields:
        return value.fields[key]
    if type(value) is Library:
        return union_optional(Library(f"{value.name}[]"), default) or UNKNOWN
    options = options_of(value)
    if len(options) > 1:
        return union(item(option, key, default) for option in data_options(value))
    return union_optional(derived(value), default) or UNKNOWN


def _as_part(taint: Taint) -> Taint:
    return taint._replace(form=DERIVED) if taint.form in (EQUIVALENT, STORED) else taint


def with_item(container: Container, key: Value, stored: Value) -> Value:
    """Return a container after `group[key] = stored`."""
    if container.keys and type(key) is Text and key.constant is not None:
        return widened(
            Container({**container.entries, key.constant: stored}, container.rest, container.keys)
        )
    return widened(
        Container(
            container.entries,
            union_optional(container.rest, stored),
            container.keys and union_optional(container.keys, key),
        )
    )


def extended(container: Container, more: Value) -> Value:
    """Return a list extended by another, or a dictionary updated from another."""
    if container.keys:
        if type(more) is Container and more.keys:
            return mapping(
                container.entries | more.entries,
                union_optional(container.rest, more.rest),
                union_optional(container.keys, more.keys),
            )
        result: Value = container
        for option in options_of(more):
            if type(result) is Container and type(option) is Container and option.keys:
                result = union((result, extended(result, option)))
            elif type(result) is Container and option is not NONE:
                result = with_item(result, derived(option), derived(option))
        return result
    if container.rest is None and type(more) is Container and not more.keys:
        return sequence([*container.entries.values(), *more.entries.values()], more.rest)
    return widened(Container(container.entries, union_optional(container.rest, element_of(more))))


def as_container(value: Value) -> Container | None:
    """Return the container that a value is, or may be."""
    return next((option for option in options_of(value) if type(option) is Container), None)
