"""Operations on abstract values: concatenation, union and the propagation of taint."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile

from toolpen_lint.flow.domain.placement import positioned_taints
from toolpen_lint.flow.domain.taint import (
    ARGUMENT,
    DERIVED,
    JOINED,
    STORED,
    Taint,
)
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Container,
    Instance,
    Library,
    Part,
    Singleton,
    Text,
    Union,
    Value,
    constant_of,
    options_of,
    taints_of,
    texts_of,
)

MAX_TEXTS = 12
MAX_TAINTED_TEXTS = 3
MAX_OPTIONS = 200
MAX_PARTS = 24
MAX_TEXT_LENGTH = 2000
MAX_WEIGHT = 1000
MAX_TAINTED_WEIGHT = 40


def derived(value: Value, safe: int = 0, form: int = DERIVED) -> Text:
    """Return unknown text made from a value, which carries its taints."""
    if type(value) is Text and len(value.parts) == 1:
        taint = value.parts[0]
        if type(taint) is not Taint:
            return UNKNOWN
        if taint.form >= form and not safe and not value.resolved:
            return value
        return Text((Taint(taint.source, taint.safe | safe, max(form, taint.form), taint.trace),))
    taints = _carried(value)
    if len(taints) > 1 or type(value) is Text:
        form = max(form, DERIVED)
    return _unordered(taints, safe, form)


def derived_from_all(values: Iterable[Value], safe: int = 0) -> Text:
    """Return unknown text made from several values."""
    return _unordered([taint for value in values for taint in _carried(value)], safe, DERIVED)


def _carried(value: Value) -> list[Taint]:
    if type(value) is Text:
        if len(value.parts) == 1:
            return [value.parts[0]] if type(value.parts[0]) is Taint else []
        return positioned_taints(value.parts)
    if type(value) is Union:
        return [taint for option in value.options for taint in _carried(option)]
    if type(value) is Container:
        return [
            taint
            for item in (*value.entries.values(), value.rest, value.keys)
            if item
            for taint in _carried(item)
        ]
    return list(taints_of(value)) if type(value) is Library else []


def _unordered(taints: list[Taint], safe: int, form: int) -> Text:
    if not taints:
        return UNKNOWN
    distinct: dict[object, Taint] = {}
    for source, own_safe, own_form, trace in taints:
        if (key := (source, own_safe | safe)) not in distinct:
            distinct[key] = Taint(source, own_safe | safe, max(form, own_form), trace)
    return Text(tuple(distinct.values()))


def map_texts(value: Value, change: Callable[[Text], Value]) -> Value:
    """Change each text that a value may be."""
    if type(value) is Text:
        return change(value)
    return union(change(option) if type(option) is Text else option for option in options_of(value))


def map_taints(value: Value, change: Callable[[Taint], Taint]) -> Value:
    """Change each taint that a value holds, however deep."""
    if type(value) is not Text:
        if type(value) is Singleton:
            return value
        return value.rebuild(lambda inner: map_taints(inner, change))
    if len(value.parts) == 1:
        only = value.parts[0]
        return Text((change(only),), value.resolved) if type(only) is Taint else value
    parts = [change(part) if type(part) is Taint else part for part in value.parts]
    return Text(tuple(parts), value.resolved)


def sanitized(value: Value, sinks: int) -> Value:
    """Return the same value, safe for some kinds of sink."""
    return map_taints(
        value, lambda taint: Taint(taint.source, taint.safe | sinks, taint.form, taint.trace)
    )


def concatenate(values: Iterable[Value]) -> Value:
    """Return the text of several values, one after another."""
    choices: list[list[Part]] = [[]]
    values = list(values)
    first = values[0] if values else UNKNOWN
    if type(first) is Text and first.resolved and {*map(constant_of, values[1:])} <= {"/"}:
        return Text((*first.parts, *"/" * len(values[1:])), resolved=True)
    for value in values:
        texts = [value] if type(value) is Text else _spellings(value)
        if len(texts) > 1 and len(texts) * len(choices) > MAX_TEXTS:
            texts = [_merge_texts(texts)]
        if len(texts) == 1:
            for parts in choices:
                _append(parts, texts[0].parts)
        else:
            choices = [_append(list(parts), text.parts) for parts in choices for text in texts]
    return text_of(choices[0]) if len(choices) == 1 else union(map(text_of, choices))


def _spellings(value: Value) -> list[Text]:
    if type(value) is Union and not any(type(option) is Container for option in value.options):
        return texts_of(value) or [UNKNOWN]
    return [derived(value)]


def _append(parts: list[Part], more: Iterable[Part]) -> list[Part]:
    for part in more:
        if not parts:
            if part != "":
                parts.append(part)
        elif type(part) is str and type(last := parts[-1]) is str:
            parts[-1] = last + part[: max(0, MAX_TEXT_LENGTH - len(last))]
        elif part != "" and (part is not None or parts[-1] is not None):
            parts.append(part)
    return parts


def text_of(parts: list[Part]) -> Text:
    """Return the text of some parts. Of a very long one only the start and the taints are kept."""
    if len(parts) > MAX_PARTS:
        start = parts[:4]
        parts = [
            *start,
            *_unordered(
                positioned_taints(parts)[len(positioned_taints(start)) :], 0, DERIVED
            ).parts,
        ]
    return Text(tuple(parts) or ("",))


def union(values: Iterable[Value]) -> Value:
    """Return a value that may be any of several."""
    kept: dict[object, Value] = {}
    listed = list(dict.fromkeys(values))  # Paths often meet with the very same value.
    if len(listed) == 1 and type(listed[0]) is not Union:
        return listed[0]
    for value in listed:
        for option in options_of(value):
            if type(option) is Text:
                key: object = _text_key(option)
                other = kept.get(key)
                kept[key] = _less_safe(other, option) if type(other) is Text else option
            elif type(option) is Container:
                key = option.keys is None
                other = kept.get(key)
                kept[key] = _merge_containers(other, option) if type(other) is Container else option
            elif type(option) is Instance:
                key = Instance, option.of
                other = kept.get(key)
                kept[key] = _merge_instances(other, option) if type(other) is Instance else option
            elif type(option) is Library and option.name.endswith("()"):
                key = option.name, option.address and option.address.identity()
                other = kept.get(key)
                if type(other) is Library and other.traits != option.traits:
                    # A setting that a client gets on one path counts on both.
                    option = Library(option.name, option.address, option.traits | other.traits)
                kept[key] = option
            else:
                kept.setdefault(option.identity(), option)
    options = list(kept.values())
    if len(options) <= 1:
        return options[0] if options else UNKNOWN
    if len(options) > MAX_TAINTED_TEXTS:
        options = _fewer(options)
    return options[0] if len(options) == 1 else widened(Union(tuple(options)))


def _text_key(text: Text) -> object:
    """Return what is equal for two texts that no guard can tell apart."""
    taint = text.parts[0]
    if type(taint) is Taint and len(text.parts) == 1 and taint.form != STORED:
        return taint.source, taint.form, taint.safe >> JOINED, text.resolved
    return text.parts, text.resolved


def _less_safe(first: Text, second: Text) -> Text:
    ours, theirs = first.parts[0], second.parts[0]
    if type(ours) is not Taint or type(theirs) is not Taint or not ours.safe & ~theirs.safe:
        return first
    return Text((theirs._replace(safe=ours.safe & theirs.safe),), first.resolved)


def _fewer(options: list[Value]) -> list[Value]:
    texts = [option for option in options if type(option) is Text]
    if len(texts) > MAX_TEXTS or sum(text.tainted for text in texts) > MAX_TAINTED_TEXTS:
        # Addresses stay apart where they can, since each names a host.
        by_start: dict[str, list[Text]] = {}
        for text in texts:
            by_start.setdefault(
                "/".join(text.prefix.split("/")[:3]) if "://" in text.prefix else "", []
            ).append(text)
        texts = [_merge_texts(alike) for alike in by_start.values()]
        texts = texts if len(texts) <= MAX_TEXTS else [_merge_texts(texts)]
    return [*texts, *(option for option in options if type(option) is not Text)][:MAX_OPTIONS]


def _merge_texts(texts: list[Text]) -> Text:
    """Return one text that stands for several: the start that they share, then all their taints."""
    if len(texts) == 1:
        return texts[0]
    shared = 0
    for column in zip(*(text.parts for text in texts), strict=False):
        if any(part != column[0] for part in column):
            break
        shared += 1
    start = list(texts[0].parts[:shared])
    skipped = len(positioned_taints(start))
    following = [text.parts[shared] if shared < len(text.parts) else None for text in texts]
    known = [part if type(part) is str else "" for part in following]
    _append(start, [_common_start(known)])
    taints = [taint for text in texts for taint in positioned_taints(text.parts)[skipped:]]
    return Text(
        tuple(_append(start, _unordered(taints, 0, DERIVED).parts)),
        all(text.resolved for text in texts),
    )


def _merge_containers(first: Container, second: Container) -> Container:
    if first is second:
        return first
    entries = first.entries | second.entries
    for key, value in first.entries.items():
        entries[key] = union_pair(value, entries[key])
    rest, keys = union_optional(first.rest, second.rest), union_optional(first.keys, second.keys)
    return Container(entries, rest, keys)


def _merge_instances(first: Instance, second: Instance) -> Instance:
    if first is second:
        return first
    fields = first.fields | second.fields
    for name, value in first.fields.items():
        fields[name] = union_pair(value, fields[name])
    return Instance(first.of, fields)


def union_pair(first: Value, second: Value) -> Value:
    """Return a value that may be either of two."""
    if first is second:
        return first
    if type(first) is Text and type(second) is Text:
        is_same = _text_key(first) == _text_key(second)
        return _less_safe(first, second) if is_same else Union((first, second))
    return union([first, second])


def union_optional(first: Value | None, second: Value | None) -> Value | None:
    """Merge two values, of which either may be absent."""
    return first or second if first is None or second is None else union_pair(first, second)


def unsettled(value: Value) -> Value:
    """Return a value that other code may set, so that `None` or a flag rules out no branch."""
    return union((value, UNKNOWN)) if type(value) is Singleton else value


def widened(value: Value) -> Value:
    """Return a value that has grown too large without its structure, but with its taints."""
    if value.weight <= MAX_TAINTED_WEIGHT:
        return value
    is_payload = value.tainted and type(value) is Container and not _is_row_of_objects(value)
    if value.weight <= MAX_WEIGHT and not is_payload:
        return value
    if type(value) is Container:
        if value.keys:
            return Container({}, derived(value), UNKNOWN)
        # The start of a list may be a program and its subcommand.
        items = list(value.entries.values())
        start = list(takewhile(lambda each: each.weight < 5, items[:2]))
        rest = derived_from_all([*items[len(start) :], value.rest or UNKNOWN])
        return Container(dict(enumerate(start)), rest)
    if type(value) is Union:
        return derived(value)
    return value.rebuild(lambda inner: inner if inner.weight < 10 else derived(inner))


def _is_row_of_objects(container: Container) -> bool:
    """Return whether a container is like the result of `return connection, status`."""
    if container.rest or len(container.entries) > 3:
        return False
    options = (option for entry in container.entries.values() for option in options_of(entry))
    return any(type(option) is Instance for option in options)


def unsafe_arguments(value: Value, sinks: int) -> list[Taint]:
    """Return the model's arguments in a value that could still do one of these sinks."""
    if not value.tainted:
        return []
    return [
        taint
        for taint in taints_of(derived(value))
        if taint.source.kind == ARGUMENT and sinks & ~taint.safe
    ]


def _common_start(texts: list[str]) -> str:
    first, last = min(texts), max(texts)
    for index, character in enumerate(first):
        if character != last[index]:
            return first[:index]
    return first
