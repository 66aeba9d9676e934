"""A generated tool's parameters, and reading them from `NAME:TYPE[=DEFAULT]:DESCRIPTION`."""

import ast
import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toolpen_sdk.errors import suggestion
from toolpen_sdk.text import shorten
from toolpen_templates.errors import TemplateError

# Every template's module may begin with these. ruff drops the unused ones.
TYPE_IMPORTS = """\
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Optional
from uuid import UUID"""

# The types that `--param` takes, each with a value that a model might send, for the tests.
SAMPLES: dict[str, object] = {
    "str": "example",
    "int": 3,
    "float": 1.5,
    "bool": True,
    "date": "2030-01-31",
    "datetime": "2030-01-31T12:00:00",
    "time": "12:00:00",
    "Decimal": "1.5",
    "UUID": "12345678-1234-4234-8234-123456789abc",
    "Path": "example.txt",
    "Any": "example",
}
_CONTAINERS = ("list", "dict", "Literal", "Optional")
_DEFAULT_TYPES = {
    "str": (str,),
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "Any": (str, int, float, bool),
}
_FORM = (
    'Write NAME:TYPE:DESCRIPTION, as in "city:str:City to look up" or "days:int=3:How many days".'
)
MAX_TYPE_LENGTH = 500


@dataclass(frozen=True)
class Parameter:
    """`type` and `default` are Python source, `description` is text, and `sample` is JSON data."""

    name: str
    type: str
    description: str
    default: str | None = None
    sample: object = None

    @property
    def declaration(self) -> str:
        return f"{self.name}: {self.type}" + ("" if self.default is None else f" = {self.default}")


def signature(parameters: Sequence[Parameter]) -> str:
    return ", ".join(p.declaration for p in sorted(parameters, key=lambda p: p.default is not None))


def keywords(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())


def parse_parameter(text: str) -> Parameter:
    """Read one `--param`. The type is `str` if left out, and the description may be empty."""
    name, _, rest = text.partition(":")
    name = name.strip()
    try:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) or keyword.iskeyword(name):
            raise ValueError(
                "a name has up to 64 letters, digits and underscores, and is no Python keyword."
            )
        annotation, default, description = _split(rest)
        sample = _sample(annotation)
        if default is None:
            return Parameter(name, ast.unparse(annotation), description, None, sample)
        return Parameter(
            name, _type_with_default(annotation, default), description, ast.unparse(default), sample
        )
    except ValueError as error:
        raise TemplateError(f"--param {shorten(text, 80)!r}: {error} {_FORM}") from None


def _split(text: str) -> tuple[ast.expr, ast.expr | None, str]:
    # A default or a Literal may hold a colon, so the description starts after the first valid type.
    colons = [match.start() for match in re.finditer(r":|\Z", text)]
    for end in (colon for colon in colons if colon <= MAX_TYPE_LENGTH):
        try:
            statements = ast.parse(f"_: {text[:end].strip() or 'str'}").body
        except (SyntaxError, ValueError):
            continue
        match statements:
            case [ast.AnnAssign(_, annotation, default)]:
                return annotation, default, text[end + 1 :].strip()
    raise ValueError("the type cannot be read.")


def _sample(annotation: ast.expr) -> object:
    """Return a value of a type, refusing every expression that is not a type we know."""
    match annotation:
        case ast.Name(name) if name in SAMPLES:
            return SAMPLES[name]
        case ast.Name("list" | "dict" as name):
            raise ValueError(f"say what the {name} holds, as in list[str] or dict[str, int].")
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            return _sample(left)
        case ast.BinOp(ast.Constant(None), ast.BitOr(), right):
            return _sample(right)
        case ast.BinOp(left, ast.BitOr(), right):
            _sample(right)
            return _sample(left)
        case ast.Subscript(ast.Name("Optional"), inner):
            return _sample(inner)
        case ast.Subscript(ast.Name("list"), item):
            return [_sample(item)]
        case ast.Subscript(ast.Name("dict"), ast.Tuple([ast.Name("str"), value])):
            return {"key": _sample(value)}
        case ast.Subscript(ast.Name("Literal"), choices):
            return _choices(choices)[0]
    known = [*SAMPLES, *_CONTAINERS]
    written = ast.unparse(annotation)
    raise ValueError(
        f"`{written}` is not built from {', '.join(known)} and None.{suggestion(written, known)}"
    )


def _choices(node: ast.expr) -> list[object]:
    choices = [_constant(item) for item in (node.elts if isinstance(node, ast.Tuple) else [node])]
    if not choices:
        raise ValueError("a Literal needs at least one value.")
    return choices


def _constant(node: ast.expr) -> object:
    match node:
        case ast.Constant(None | str() | int() | float()):
            return ast.literal_eval(node)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return ast.literal_eval(node)
    raise ValueError(
        f"`{ast.unparse(node)}` must be a number, True, False, None, or text in quotes."
    )


def _type_with_default(annotation: ast.expr, default: ast.expr) -> str:
    written, value = ast.unparse(annotation), _constant(default)
    if _admits(annotation, value):
        return written
    if value is None:
        return f"{written} | None"
    raise ValueError(f"the default {value!r} is not of type {written}.")


def _admits(annotation: ast.expr, value: object) -> bool:
    match annotation:
        case ast.Name(name):
            return type(value) in _DEFAULT_TYPES.get(name, ())
        case ast.BinOp(left, _, right):
            return _admits(left, value) or _admits(right, value)
        case ast.Subscript(ast.Name("Optional"), inner):
            return value is None or _admits(inner, value)
        case ast.Subscript(ast.Name("Literal"), choices):
            return value in _choices(choices)
    return isinstance(annotation, ast.Constant) and value is None
