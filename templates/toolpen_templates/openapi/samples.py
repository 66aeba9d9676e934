"""Values that fit a schema, for the generated tests."""

import math
from collections.abc import Iterator
from typing import Any

from toolpen_templates.openapi.bounds import matches
from toolpen_templates.openapi.document import Table, items
from toolpen_templates.openapi.patterns import texts_for
from toolpen_templates.parameters import SAMPLES

NO_SAMPLE: Any = object()
MAX_SAMPLE_LENGTH = 1000

_TYPES = {"int": (int,), "float": (int, float), "str": (str,), "bool": (bool,)}
_KEEPS: dict[str, Any] = {
    "ge": lambda value, bound: value >= bound,
    "gt": lambda value, bound: value > bound,
    "le": lambda value, bound: value <= bound,
    "lt": lambda value, bound: value < bound,
    "multiple_of": lambda value, bound: value % bound == 0,
    "min_length": lambda value, bound: len(value) >= bound,
    "max_length": lambda value, bound: len(value) <= bound,
    "pattern": matches,
}


def sample_of(schema: Table, kind: str, bounds: Table) -> object:
    """Return a value of a plain Python type, such as `int` or `date`, within `bounds`."""
    if kind not in ("int", "float", "str"):
        return SAMPLES[kind]
    made = _texts(bounds) if kind == "str" else _numbers(bounds)
    # The document's own come last, as they often look like real keys.
    own = [*items(schema.get("examples")), schema.get("example"), schema.get("default")]
    for values in ([SAMPLES[kind]], made, own):
        for value in values:
            if value != "" and fits(value, kind, bounds):
                return value
    return NO_SAMPLE


def fits(value: Any, kind: str, bounds: Table) -> bool:
    if type(value) not in _TYPES.get(kind, ()):
        return False
    if isinstance(value, float) and not math.isfinite(value):
        return False
    return all(_KEEPS[word](value, bound) for word, bound in bounds.items())


def repeated(sample: object, bounds: Table) -> object:
    """Return a list of the least length allowed, though not an empty one if it can be helped."""
    least = bounds.get("min_length", 0)
    if sample is NO_SAMPLE or least > MAX_SAMPLE_LENGTH:
        return NO_SAMPLE if least else []
    return [sample] * max(least, 1)


def _numbers(bounds: Table) -> Iterator[float]:
    edges = [bounds[word] for word in ("ge", "gt", "le", "lt") if word in bounds]
    step = bounds.get("multiple_of", 1)
    for edge in [*edges, 0]:
        yield from ((edge // step + offset) * step for offset in (0, 1, -1))
    yield from (*edges, sum(edges[:2]) / 2)


def _texts(bounds: Table) -> Iterator[str]:
    length = min(bounds.get("min_length", 1), MAX_SAMPLE_LENGTH)
    yield "a" * length
    if "pattern" in bounds:
        yield from texts_for(bounds["pattern"], length)
