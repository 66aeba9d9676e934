"""Values that fit a schema, for the generated tests."""

import math
import re
import warnings
from typing import Any

from toolpen_templates.openapi.document import Table, items
from toolpen_templates.parameters import SAMPLES

NO_SAMPLE: Any = object()

_LONGEST = 200
_TEXTS = ("example", "EXAMPLE", "abc", "ABC", "AB", "ab", "1", "123", "a-1", "a@example.com")


def sample_of(schema: Table, kind: str, bounds: Table) -> object:
    """Give a value of a plain Python type, such as `int` or `date`, that keeps within pydantic's `bounds`."""
    offered = [*items(schema.get("examples")), schema.get("example"), schema.get("default")]
    if kind in ("int", "float"):
        edges = [bounds[key] for key in ("ge", "gt", "le", "lt", "multiple_of") if key in bounds]
        near = [math.floor(edge) + step for edge in edges for step in (0, 1, -1)]
        offered += [SAMPLES[kind], *near, *edges, sum(edges[:2]) / 2]
    elif kind == "str":
        length = min(bounds.get("min_length", 1), _LONGEST)
        offered += [*_TEXTS, *(letter * length for letter in "aA1")]
    else:
        return SAMPLES[kind]
    return next(
        (value for value in offered if value != "" and fits(value, kind, bounds)), NO_SAMPLE
    )


def fits(value: Any, kind: str, bounds: Table) -> bool:
    if type(value) not in {
        "int": (int,),
        "float": (int, float),
        "str": (str,),
        "bool": (bool,),
    }.get(kind, ()):
        return False
    return (not isinstance(value, float) or math.isfinite(value)) and all(
        _KEEPS[key](value, bound) for key, bound in bounds.items()
    )


def repeated(sample: object, bounds: Table) -> object:
    """Give a list of the least length allowed, though not an empty one if it can be helped."""
    least = bounds.get("min_length", 0)
    if sample is NO_SAMPLE or least > _LONGEST:
        return NO_SAMPLE if least else []
    return [sample] * min(max(least, 1), bounds.get("max_length", _LONGEST))


def _matches(value: str, pattern: str) -> bool:
    from pydantic_core import SchemaValidator

    # pydantic's engine takes linear time, whatever the document's pattern.
    return SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python(value)


def is_portable(pattern: str) -> bool:
    """Tell whether both engines that will see a pattern can read it: Python's and pydantic's."""
    from pydantic_core import SchemaError

    try:
        with warnings.catch_warnings(
            action="error"
        ):  # Python warns of a set that the two read differently.
            re.compile(pattern)
        _matches("", pattern)
    except (re.error, SchemaError, OverflowError, RecursionError, Warning):
        return False
    return True


_KEEPS: dict[str, Any] = {
    "ge": lambda value, bound: value >= bound,
    "gt": lambda value, bound: value > bound,
    "le": lambda value, bound: value <= bound,
    "lt": lambda value, bound: value < bound,
    "multiple_of": lambda value, bound: value % bound == 0,
    "min_length": lambda value, bound: len(value) >= bound,
    "max_length": lambda value, bound: len(value) <= bound,
    "pattern": _matches,
}
