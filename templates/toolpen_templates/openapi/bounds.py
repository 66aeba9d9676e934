"""A schema's bounds, as keywords of pydantic's Field. What it cannot check is left to the API."""

import math
import re
import warnings
from fractions import Fraction
from typing import Any

from toolpen_templates.openapi.document import Table, is_true

MAX_PATTERN_LENGTH = 2000

_NUMBER_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
}
_BOUNDS = {
    **dict.fromkeys(("int", "float"), _NUMBER_BOUNDS | {"multipleOf": "multiple_of"}),
    "str": {"minLength": "min_length", "maxLength": "max_length"},
    "list": {"minItems": "min_length", "maxItems": "max_length"},
}


def as_number(value: object) -> object:
    """Return a number that a document has put in quotes as a number, and all else as it is."""
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?([eE][-+]?\d\d?)?", value):
        return int(value) if value.lstrip("-").isdigit() else float(value)
    return value


def bounds_of(schema: Table, kind: str) -> Table:
    """Return the bounds for a Python type, such as `int` or `list`."""
    bounds: Table = {}
    for key, word in _BOUNDS.get(kind, {}).items():
        bound: Any = as_number(schema.get(key))
        if type(bound) not in (int, float) or not abs(bound) < 1e300:
            continue
        if bound <= 0 and key not in _NUMBER_BOUNDS:
            continue
        if bound == int(bound):
            bounds[word] = int(bound)
        elif kind == "float":
            bounds[word] = bound
    # OpenAPI 3.0 has flags where 3.1 has numbers.
    for flag, loose, strict in (("exclusiveMinimum", "ge", "gt"), ("exclusiveMaximum", "le", "lt")):
        if is_true(schema.get(flag)) and loose in bounds:
            bounds[strict] = bounds.pop(loose)
    pattern = schema.get("pattern")
    if kind == "str" and isinstance(pattern, str) and _is_portable(pattern):
        bounds["pattern"] = pattern
    return bounds


def for_integers(bounds: Table) -> Table:
    """Return the bounds that allow an integer just when these bounds for a float do."""
    whole = {}
    for word, bound in bounds.items():
        if word == "multiple_of":
            whole[word] = Fraction(str(bound)).numerator
        else:
            whole[word] = math.ceil(bound) if word in ("ge", "lt") else math.floor(bound)
    return whole


def bounded(source: str, bounds: Table) -> str:
    """Return an annotation with its bounds, as source."""
    keywords = ", ".join(f"{word}={bound!r}" for word, bound in bounds.items())
    return f"Annotated[{source}, Field({keywords})]" if bounds else source


def matches(value: str, pattern: str) -> bool:
    from pydantic_core import SchemaValidator

    # pydantic's engine takes linear time, whatever the document's pattern.
    return SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python(value)


def _is_portable(pattern: str) -> bool:
    """Tell whether both engines that will see a pattern can read it: Python's and pydantic's."""
    from pydantic_core import SchemaError

    # Some documents write /pattern/flags, as JavaScript does, which nothing would match.
    if len(pattern) > MAX_PATTERN_LENGTH or re.match(r"/\^|/.*\$/[a-z]*$", pattern):
        return False
    try:
        # Python warns of a set that the two read differently.
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
        matches("", pattern)
    except (re.error, SchemaError, OverflowError, RecursionError, Warning):
        return False
    return True
