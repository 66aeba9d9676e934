"""The parameters that a model fills in, and the fields of an argument schema."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Expression, Function, Scope, last_name
from toolpen_lint.tools.annotations import Type, read_type

_MENTION = re.compile(
    r"""[`'"](\w+)[`'"]"""  # In quotes.
    r"""|\b(\w+) \(['"]"""  # Before its quoted choices.
    r"|\b([^\W_]+_\w+)\b(?! \()"  # No ordinary word, unless it is only listed with a type.
    r"|^[ \t*-]{0,40}(?:\d+\. |:param (?:\w+ )?)?(\w+)[ *]{0,20}[(:=-]",  # As an entry.
    re.MULTILINE,
)


class Parameter(NamedTuple):
    name: str
    node: ast.arg | ast.AnnAssign
    scope: Scope
    """The scope in which its annotation and default are read."""
    type: Type
    written_default: ast.expr | None = None
    stars: str = ""

    @property
    def is_variadic(self) -> bool:
        return bool(self.stars)

    @property
    def annotation(self) -> ast.expr | None:
        return self.node.annotation

    @property
    def place(self) -> Place:
        node = self.node if isinstance(self.node, ast.arg) else self.node.target
        return self.scope.module.place(node)

    @property
    def default(self) -> ast.expr | None:
        """The default value, looking inside `Field(...)`."""
        default = self.written_default
        if isinstance(default, ast.Call) and is_field(default):
            default = next(iter(default.args), None) or keyword(default, "default")
        return None if isinstance(default, ast.Constant) and default.value is ... else default

    def fields(self) -> list[tuple[ast.Call, Scope]]:
        """Return the `Field(...)` calls in its annotation and its default."""
        found = list(self.type.metadata)
        if self.written_default:
            found.append(self.scope.follow(self.written_default))
        return [
            (node, scope) for node, scope in found if isinstance(node, ast.Call) and is_field(node)
        ]

    def field_option(self, name: str) -> Expression | None:
        for call, scope in self.fields():
            value = keyword(call, name)
            if value:
                return Expression(value, scope)
        return None


def is_field(call: ast.Call) -> bool:
    return last_name(call.func).endswith("Field")


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


def keyword_arguments(call: ast.Call, scope: Scope) -> dict[str, Expression]:
    """Return the arguments that a call gives by name, which leaves out `**options`."""
    return {given.arg: Expression(given.value, scope) for given in call.keywords if given.arg}


@memoized
def signature(function: Function) -> list[Parameter]:
    """Return a function's parameters, without the `self` or `cls` of a method."""
    arguments = function.node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults: dict[ast.arg, ast.expr | None] = dict(
        zip(positional[::-1], arguments.defaults[::-1], strict=False)
    )
    defaults.update(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
    stars = {arguments.vararg: "*", arguments.kwarg: "**"}
    nodes = all_parameters(arguments)
    if positional and function.owner and not function.is_decorated("staticmethod"):
        del nodes[0]
    scope = function.parent
    return [
        Parameter(
            n.arg, n, scope, read_type(n.annotation, scope), defaults.get(n), stars.get(n, "")
        )
        for n in nodes
    ]


def mentioned_names(text: str) -> set[str]:
    """Return the words that a text uses as parameter names. "Actions:" mentions `action`."""
    words = {"".join(groups) for groups in _MENTION.findall(text)}
    return words | {word.lower().removesuffix("s") for word in words if word.istitle()}


@memoized
def model_fields(model: Class) -> list[Parameter]:
    """Return the fields of a pydantic model, dataclass or TypedDict, inherited ones too."""
    found: dict[str, Parameter] = {}
    for base in reversed(model.lineage):
        if not isinstance(base, Class):
            continue
        for node in base.node.body:
            if not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
                continue
            name, type_name = node.target.id, last_name(node.annotation)
            if name.startswith("_") or name == "model_config" or type_name == "ClassVar":
                continue
            # The class's own names must not hide a type, as a field `date: date` would.
            scope = base if type_name in _nested_classes(base) else base.parent
            type_ = read_type(node.annotation, scope)
            found[name] = Parameter(name, node, scope, type_, node.value)
    return list(found.values())


def _nested_classes(model: Class) -> list[str]:
    return [child.node.name for child in model.children.values() if isinstance(child, Class)]
