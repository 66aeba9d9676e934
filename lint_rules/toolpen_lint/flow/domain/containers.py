"""Reading from and writing to lists and dictionaries."""

from __future__ import annotations

from collections.abc import Iterable

from toolpen_lint.flow.domain.combining import bounded, derived, either, map_marks, maybe
from toolpen_lint.flow.domain.marks import ALIKE, KEPT, PART, Mark
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Group,
    Instance,
    Library,
    Text,
    Value,
    literal,
    options_of,
)


def sequence(items: Iterable[Value], rest: Value | None = None) -> Value:
    """Give a list, tuple or set."""
    return bounded(Group(dict(enumerate(items)), rest))


def many(item: Value) -> Value:
    """Give a list of unknown length."""
    return bounded(Group({}, item))


def mapping(
    entries: dict[str | int, Value], rest: Value | None = None, keys: Value | None = None
) -> Value:
    """Give a dictionary."""
    return bounded(Group(entries, rest, keys or NONE))


def contents(group: Group) -> list[Value]:
    """Give all that a container may hold. Of a dictionary, that is its values."""
    return [*group.entries.values(), group.rest] if group.rest else list(group.entries.values())


def keys_of(group: Group) -> Value:
    """Give what a dictionary's keys may be."""
    known: list[Value] = [literal(key) for key in group.entries if isinstance(key, str)]
    return either([*known, *(key for key in options_of(group.keys or NONE) if key is not NONE)])


def each(value: Value) -> Value:
    """Give what a loop over a value may see."""
    if type(value) is Text:
        return derived(value, form=ALIKE)
    if type(value) is Group:
        return keys_of(value) if value.keys else either(contents(value))
    options = options_of(value)
    if len(options) > 1:
        return either(each(option) for option in options if option is not NONE)
    return UNKNOWN


def item(value: Value, key: str | int | None, default: Value | None = None) -> Value:
    """Give `value[key]`, where a key of None is unknown. The key's own marks never reach the result."""
    if type(value) is Group:
        if key in value.entries and (value.keys or type(key) is int):
            return value.entries[key]
        # A test of one item says nothing of the others.
        rest = value.rest and (map_marks(value.rest, _as_part) if value.rest.varies else value.rest)
        is_any = key is None or (type(key) is int and key < 0)
        return either([*(value.entries.values() if is_any else ()), *filter(None, (rest, default))])
    if type(value) is Instance and type(key) is str and key in value.fields:
        return value.fields[key]
    if type(value) is Library:
        return maybe(Library(f"{value.name}[]"), default) or UNKNOWN
    options = options_of(value)
    if len(options) > 1:
        return either(item(option, key, default) for option in options if option is not NONE)
    return maybe(derived(value), default) or UNKNOWN


def _as_part(mark: Mark) -> Mark:
    return mark._replace(form=PART) if mark.form in (ALIKE, KEPT) else mark


def with_item(group: Group, key: Value, stored: Value) -> Value:
    """Give a container after `group[key] = stored`."""
    if group.keys and type(key) is Text and key.constant is not None:
        return bounded(Group({**group.entries, key.constant: stored}, group.rest, group.keys))
    return bounded(
        Group(group.entries, maybe(group.rest, stored), group.keys and maybe(group.keys, key))
    )


def extended(group: Group, more: Value) -> Value:
    """Give a list with the items of another after its own, or a dictionary updated from another."""
    if group.keys:
        if type(more) is Group and more.keys:
            return mapping(
                group.entries | more.entries,
                maybe(group.rest, more.rest),
                maybe(group.keys, more.keys),
            )
        result: Value = group
        for option in options_of(more):
            if type(result) is Group and type(option) is Group and option.keys:
                result = either((result, extended(result, option)))
            elif type(result) is Group and option is not NONE:
                result = with_item(result, derived(option), derived(option))
        return result
    if group.rest is None and type(more) is Group and not more.keys:
        return sequence([*group.entries.values(), *more.entries.values()], more.rest)
    return bounded(Group(group.entries, maybe(group.rest, each(more))))


def as_group(value: Value) -> Group | None:
    """Give the container that a value is, or may be."""
    return next((option for option in options_of(value) if type(option) is Group), None)
