"""Filling in `%` and `str.format` templates."""

from __future__ import annotations

import re
from string import Formatter

from toolpen_lint.flow.domain.containers import item
from toolpen_lint.flow.domain.operations import concatenate, derived, derived_from_all, union
from toolpen_lint.flow.domain.taint import UNQUOTED
from toolpen_lint.flow.domain.values import UNKNOWN, Container, Text, Value, literal, texts_of
from toolpen_lint.flow.state.frame import Arguments

_PERCENT = r"%(?:\((\w+)\))?[-#0 +]*[\d*]*(?:\.\d+)?([a-zA-Z%])"


def percent_format(template: Value, values: Value) -> Value:
    """Return `template % values`."""
    return union([_percent(text, values) for text in texts_of(template)])


def _percent(template: Text, values: Value) -> Value:
    if not any(type(part) is str and "%" in part for part in template.parts):
        return derived_from_all((template, derived(values, UNQUOTED)))
    pieces: list[Value] = []
    position = 0
    for part in template.parts:
        if type(part) is not str:
            pieces.append(Text((part,)))
            continue
        fragments = re.split(_PERCENT, part)
        pieces.append(literal(fragments[0]))
        fields = zip(fragments[1::3], fragments[2::3], fragments[3::3], strict=True)
        for key, conversion, after in fields:
            if conversion in "sra":
                pieces.append(
                    item(values, key or position) if key or type(values) is Container else values
                )
            else:
                pieces.append(literal("%") if conversion == "%" else UNKNOWN)
            position += conversion != "%"
            pieces.append(literal(after))
    return concatenate(pieces)


def brace_format(template: Text, arguments: Arguments, others: Value) -> Value:
    """Return `template.format(...)`. `others` is any argument of unknown name or position."""
    pieces: list[Value] = []
    position = 0
    try:
        for part in template.parts:
            if type(part) is not str:
                pieces.append(Text((part,)))
                continue
            for text, field, style, _ in Formatter().parse(part):
                pieces.append(literal(text))
                if field is not None:
                    name = re.split(r"[.\[]", field)[0]
                    value = arguments.get(
                        int(name or position) if name.isdecimal() or not name else name, others
                    )
                    position += not name
                    is_number = bool(style) and str(style).endswith(tuple("bdefgx%"))
                    if name != field:
                        value = derived(value)
                    pieces.append(UNKNOWN if is_number else value)
    except ValueError:
        pieces = []
    if len(pieces) <= len(template.parts):
        # No field is in sight, so any argument may land anywhere.
        return concatenate((template, derived_from_all((*arguments.values(), others), UNQUOTED)))
    return concatenate(pieces)
