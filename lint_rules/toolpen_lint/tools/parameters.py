"""The parameters that a model fills in, and the fields of an argument schema."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.scopes import Class, Expression, Function, Scope, last_name
from toolpen_lint.tools.annotations import Type, read_type

if TYPE_CHECKING:
    from toolpen_lint.tools.definition import ToolDefinition


_MENTION = re.compile(
    r"""[`'"](\w+)[`'"]"""  # In quotes.
    r"""|\b(\w+) \(['"]"""  # Before its quoted choices.
    r"|\b([^\W_]+_\w+)\b(?! \()"  # A name that is no ordinary word, unless it is only listed with a type.
    r"|^[ \t*-]{0,40}(?:\d+\. |:param (?:\w+ )?)?(\w+)[ *]{0,20}[(:=-]",  # As an entry or a heading.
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
        return self.scope.module.place(
            self.node if isinstance(self.node, ast.arg) else self.node.target
        )

    @property
    def default(self) -> ast.expr | None:
        """The default value, looking inside `Field(...)`."""
        default = self.written_default
        if isinstance(default, ast.Call) and is_field(default):
            default = next(iter(default.args), None) or keyword(default, "default")
        return None if isinstance(default, ast.Constant) and default.value is ... else default

    def fields(self) -> list[tuple[ast.Call, Scope]]:
        """Give the `Field(...)` calls in its annotation and its default."""
        found = [
            *self.type.metadata,
            *([self.scope.follow(self.written_default)] if self.written_default else []),
        ]
        return [
            (node, scope) for node, scope in found if isinstance(node, ast.Call) and is_field(node)
        ]

    def field_option(self, name: str) -> Expression | None:
        return next(
            (Expression(v, scope) for call, scope in self.fields() if (v := keyword(call, name))),
            None,
        )


def is_field(call: ast.Call) -> bool:
    return last_name(call.func).endswith("Field")


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


def signature(function: Function) -> list[Parameter]:
    """Give a function's parameters, without the `self` or `cls` of a method."""
    if signature not in function.memo:
        function.memo[signature] = _signature(function)
    parameters: list[Parameter] = function.memo[signature]
    return parameters


def _signature(function: Function) -> list[Parameter]:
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


def model_parameters(tool: ToolDefinition) -> tuple[Parameter, ...]:
    every = signature(tool.function) if tool.function else []
    supplied = [p for index, p in enumerate(every) if not tool.dialect.is_injected(tool, p, index)]
    if tool.function and tool.is_rewritten("__signature__"):
        # Such a decorator hides what it injects. That is taken to be whatever is neither plain data nor documented.
        mentioned = mentioned_names(ast.get_docstring(tool.function.node, clean=False) or "")
        supplied = [
            parameter
            for parameter in supplied
            if _is_data(parameter) or parameter.name in mentioned
        ]
    return tuple(supplied)


def mentioned_names(text: str) -> set[str]:
    """Give the words of which a text speaks as of a parameter. A heading such as "Actions:" speaks of `action`."""
    words = {"".join(groups) for groups in _MENTION.findall(text)}
    return words | {word.lower().removesuffix("s") for word in words if word.istitle()}


def _is_data(parameter: Parameter) -> bool:
    return not any(
        member.kind in ("unknown", "any", "class", "external") for member in parameter.type.members
    )


def model_fields(model: Class) -> list[Parameter]:
    """Give the fields of a pydantic model, dataclass or TypedDict, with those inherited within the project."""
    if model_fields not in model.memo:
        model.memo[model_fields] = _fields(model)
    fields: list[Parameter] = model.memo[model_fields]
    return fields


def _fields(model: Class) -> list[Parameter]:
    found: dict[str, Parameter] = {}
    for base in reversed(model.lineage):
        for node in base.node.body if isinstance(base, Class) else ():
            if (
                isinstance(base, Class)
                and isinstance(node, ast.AnnAssign)
                and isinstance(node.target, ast.Name)
            ):
                name = node.target.id
                if (
                    not name.startswith("_")
                    and name != "model_config"
                    and last_name(node.annotation) != "ClassVar"
                ):
                    # The class's own names must not hide a type, as a field `date: date` would.
                    scope = (
                        base if last_name(node.annotation) in _nested_classes(base) else base.parent
                    )
                    found[name] = Parameter(
                        name, node, scope, read_type(node.annotation, scope), node.value
                    )
    return list(found.values())


def _nested_classes(model: Class) -> list[str]:
    return [child.node.name for child in model.children.values() if isinstance(child, Class)]
