"""Making values from values: joining texts, merging the branches of a condition, and carrying marks along."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from toolpen_lint.flow.domain.marks import (
    ARGUMENT,
    JOINED,
    PART,
    PATH,
    PROGRAM,
    ROOTED,
    URL,
    WHOLE,
    Mark,
)
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Either,
    Group,
    Instance,
    Library,
    Part,
    Singleton,
    Text,
    Value,
    literal,
    marks_of,
    options_of,
    texts_of,
)

MOST_TEXTS = 12
MOST_MARKED_TEXTS = 3
MOST_OPTIONS = 200
MOST_PARTS = 24
LONGEST_TEXT = 2000
HEAVIEST = 1000
HEAVIEST_MARKED = 40

SLASH = literal("/")


def ends_host(text: str) -> bool:
    """Tell whether what follows this text in an address can no longer change the host."""
    text = text.removesuffix("//").replace("://", "", 1)
    return "/" in text or "?" in text or "#" in text


def placed_marks(parts: Iterable[Part]) -> list[Mark]:
    """Give a text's marks, each made safe against what its place in the text rules out."""
    marks: list[Mark] = []
    safe, past_host = 0, False
    for part in parts:
        if isinstance(part, str):
            past_host = past_host or ends_host(part)
            if part != "/" or marks:
                safe |= ROOTED
            if " " in part:
                safe |= PROGRAM
            if past_host:
                safe |= URL
            elif "://" in part:
                safe &= ~URL
            continue
        if part is not None:
            gained = safe & ~(part.safe >> JOINED)
            marks.append(
                Mark(part.source, part.safe | gained, part.form, part.trail) if gained else part
            )
        # An unknown start is taken for a base address. The marks of derived text stand in no order.
        if part is None or part.form == WHOLE:
            safe |= ROOTED | URL
    return marks


def derived(value: Value, safe: int = 0, form: int = PART) -> Text:
    """Give unknown text made from a value, which carries its marks."""
    if type(value) is Text and len(value.parts) == 1:
        mark = value.parts[0]
        if type(mark) is not Mark:
            return UNKNOWN
        if mark.form >= form and not safe and not value.resolved:
            return value
        return Text((Mark(mark.source, mark.safe | safe, max(form, mark.form), mark.trail),))
    marks = _carried(value)
    if len(marks) > 1 or type(value) is Text:
        form = max(form, PART)
    return _unordered(marks, safe, form)


def derived_from_all(values: Iterable[Value], safe: int = 0) -> Text:
    """Give unknown text made from several values."""
    return _unordered([mark for value in values for mark in _carried(value)], safe, PART)


def _carried(value: Value) -> list[Mark]:
    if type(value) is Text:
        if len(value.parts) == 1:
            return [value.parts[0]] if type(value.parts[0]) is Mark else []
        return placed_marks(value.parts)
    if type(value) is Either:
        return [mark for option in value.options for mark in _carried(option)]
    if type(value) is Group:
        return [
            mark
            for item in (*value.entries.values(), value.rest, value.keys)
            if item
            for mark in _carried(item)
        ]
    return list(marks_of(value)) if type(value) is Library else []


def _unordered(marks: list[Mark], safe: int, form: int) -> Text:
    if not marks:
        return UNKNOWN
    distinct: dict[object, Mark] = {}
    for source, own_safe, own_form, trail in marks:
        if (key := (source, own_safe | safe)) not in distinct:
            distinct[key] = Mark(source, own_safe | safe, max(form, own_form), trail)
    return Text(tuple(distinct.values()))


def map_texts(value: Value, change: Callable[[Text], Value]) -> Value:
    """Change each text that a value may be."""
    if type(value) is Text:
        return change(value)
    return either(
        change(option) if type(option) is Text else option for option in options_of(value)
    )


def map_marks(value: Value, change: Callable[[Mark], Mark]) -> Value:
    """Change each mark that a value holds, however deep."""
    if type(value) is not Text:
        return (
            value
            if type(value) is Singleton
            else value.rebuild(lambda inner: map_marks(inner, change))
        )
    if len(value.parts) == 1:
        return (
            Text((change(only),), value.resolved) if type(only := value.parts[0]) is Mark else value
        )
    return Text(
        tuple([change(part) if type(part) is Mark else part for part in value.parts]),
        value.resolved,
    )


def made_safe(value: Value, harms: int) -> Value:
    """Give the same value, safe against some kinds of harm."""
    return map_marks(
        value, lambda mark: Mark(mark.source, mark.safe | harms, mark.form, mark.trail)
    )


def concatenate(values: Iterable[Value]) -> Value:
    """Give the text of several values, one after another."""
    choices: list[list[Part]] = [[]]
    for value in values:
        texts = [value] if type(value) is Text else _spellings(value)
        if len(texts) > 1 and len(texts) * len(choices) > MOST_TEXTS:
            texts = [_merge_texts(texts)]
        if len(texts) == 1:
            for parts in choices:
                _append(parts, texts[0].parts)
        else:
            choices = [_append(list(parts), text.parts) for parts in choices for text in texts]
    return text_of(choices[0]) if len(choices) == 1 else either(map(text_of, choices))


def _spellings(value: Value) -> list[Text]:
    if type(value) is Either and not any(type(option) is Group for option in value.options):
        return texts_of(value) or [UNKNOWN]
    return [derived(value)]


def _append(parts: list[Part], more: Iterable[Part]) -> list[Part]:
    for part in more:
        if not parts:
            if part != "":
                parts.append(part)
        elif type(part) is str and type(last := parts[-1]) is str:
            parts[-1] = last + part[: max(0, LONGEST_TEXT - len(last))]
        elif part != "" and (part is not None or parts[-1] is not None):
            parts.append(part)
    return parts


def text_of(parts: list[Part]) -> Text:
    """Give the text of some parts. Of a very long one only the start and the marks are kept."""
    if len(parts) > MOST_PARTS:
        start = parts[:4]
        parts = [
            *start,
            *_unordered(placed_marks(parts)[len(placed_marks(start)) :], 0, PART).parts,
        ]
    return Text(tuple(parts) or ("",))


def join_path(pieces: Iterable[Value]) -> Value:
    """Join paths as `os.path.join` does: a piece that the model chose can be absolute, and replace the rest."""
    result, *others = pieces
    for piece in others:
        if type(piece) is Text and piece.prefix.startswith("/"):
            result = piece
            continue
        is_name = piece.varies and all(mark.safe & PATH == PATH for mark in marks_of(piece))
        stays_resolved = is_name and all(text.resolved for text in texts_of(result))
        result = concatenate((result, SLASH, joined(piece, ROOTED)))
        result = resolve(result) if stays_resolved else result
    return result


def resolve(path: Value) -> Value:
    """Give a path with no `..` left in it."""
    return map_texts(path, lambda text: Text(text.parts, resolved=True))


def join_address(base: Value, relative: Value) -> Value:
    """Join addresses as `urljoin` does: one that the model chose can be absolute, and replace the base."""

    def join(text: Text) -> Value:
        return text if "://" in text.prefix else concatenate((base, SLASH, joined(text, URL)))

    return either(map(join, texts_of(relative)))


def joined(value: Value, harms: int) -> Value:
    """Note that no text put before this value rules out some harms."""
    return map_texts(value, lambda text: _joined(text, harms))


def _joined(text: Text, harms: int) -> Text:
    parts = list(text.parts)
    for index, part in enumerate(parts):
        if type(part) is not Mark:
            break
        parts[index] = Mark(part.source, part.safe | harms << JOINED, part.form, part.trail)
    return Text(tuple(parts))


def either(values: Iterable[Value]) -> Value:
    """Give a value that may be any of several."""
    kept: dict[object, Value] = {}
    listed = values if type(values) is list else list(values)
    if len(listed) == 1 and type(listed[0]) is not Either:
        return listed[0]
    for value in listed:
        for option in value.options if type(value) is Either else (value,):
            if type(option) is Text:
                kept.setdefault((option.parts, option.resolved), option)
            elif type(option) is Group:
                key: object = option.keys is None
                kept[key] = (
                    _merge_groups(other, option)
                    if type(other := kept.get(key)) is Group
                    else option
                )
            elif type(option) is Instance:
                key = Instance, option.of
                kept[key] = (
                    _merge_instances(other, option)
                    if type(other := kept.get(key)) is Instance
                    else option
                )
            else:
                kept.setdefault(option.identity(), option)
    options = list(kept.values())
    if len(options) <= 1:
        return options[0] if options else UNKNOWN
    if len(options) > MOST_MARKED_TEXTS:
        options = _fewer(options)
    return options[0] if len(options) == 1 else bounded(Either(tuple(options)))


def _fewer(options: list[Value]) -> list[Value]:
    texts = [option for option in options if type(option) is Text]
    if len(texts) > MOST_TEXTS or sum(text.varies for text in texts) > MOST_MARKED_TEXTS:
        # Addresses stay apart where they can, since each names a host.
        by_start: dict[str, list[Text]] = {}
        for text in texts:
            by_start.setdefault(
                "/".join(text.prefix.split("/")[:3]) if "://" in text.prefix else "", []
            ).append(text)
        texts = [_merge_texts(alike) for alike in by_start.values()]
        texts = texts if len(texts) <= MOST_TEXTS else [_merge_texts(texts)]
    return [*texts, *(option for option in options if type(option) is not Text)][:MOST_OPTIONS]


def _merge_texts(texts: list[Text]) -> Text:
    """Give one text that stands for several: the start that they share, then all their marks."""
    if len(texts) == 1:
        return texts[0]
    shared = 0
    for column in zip(*(text.parts for text in texts), strict=False):
        if any(part != column[0] for part in column):
            break
        shared += 1
    start = list(texts[0].parts[:shared])
    skipped = len(placed_marks(start))
    following = [text.parts[shared] if shared < len(text.parts) else None for text in texts]
    _append(
        start,
        [os.path.commonprefix([part if type(part) is str else "" for part in following])],  # noqa: RUF071
    )
    marks = [mark for text in texts for mark in placed_marks(text.parts)[skipped:]]
    return Text(
        tuple(_append(start, _unordered(marks, 0, PART).parts)),
        all(text.resolved for text in texts),
    )


def _merge_groups(first: Group, second: Group) -> Group:
    if first is second:
        return first
    entries = first.entries | second.entries
    for key, value in first.entries.items():
        entries[key] = one_of(value, entries[key])
    rest, keys = maybe(first.rest, second.rest), maybe(first.keys, second.keys)
    return Group(entries, rest, keys)


def _merge_instances(first: Instance, second: Instance) -> Instance:
    if first is second:
        return first
    fields = first.fields | second.fields
    for name, value in first.fields.items():
        fields[name] = one_of(value, fields[name])
    return Instance(first.of, fields)


def one_of(first: Value, second: Value) -> Value:
    """Give a value that may be either of two."""
    if first is second:
        return first
    if type(first) is Text and type(second) is Text:
        return (
            first
            if first.parts == second.parts and first.resolved == second.resolved
            else Either((first, second))
        )
    return either([first, second])


def maybe(first: Value | None, second: Value | None) -> Value | None:
    """Merge two values, of which either may be absent."""
    return first or second if first is None or second is None else one_of(first, second)


def bounded(value: Value) -> Value:
    """Give up the structure of a value that has grown too large, and keep its marks."""
    if value.weight <= (HEAVIEST_MARKED if value.varies and type(value) is Group else HEAVIEST):
        return value
    if type(value) is Group:
        return Group({}, derived(value), value.keys and UNKNOWN)
    if type(value) is Either:
        return derived(value)
    return value.rebuild(lambda inner: inner if inner.weight < 10 else derived(inner))


def unsafe_arguments(value: Value, harms: int) -> list[Mark]:
    """Give the model's arguments in a value that could still do one of these harms."""
    if not value.varies:
        return []
    return [
        mark
        for mark in marks_of(derived(value))
        if mark.source.kind == ARGUMENT and harms & ~mark.safe
    ]
