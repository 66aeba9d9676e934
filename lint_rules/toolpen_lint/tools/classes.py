"""Tools that are written as classes."""

from __future__ import annotations

import ast
import re

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Expression, External, Function, last_name
from toolpen_lint.tools.declaration import is_subclassed
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks import DIALECTS
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.hosts import library_name, own_attributes
from toolpen_lint.tools.parameters import is_field, keyword

_NEUTRAL_BASES = ("abc.ABC", "typing.Generic", "builtins.object")
_DESCRIBING = ("name", "description", "inputs", "output_type", "args_schema")
_SET_LATER = re.compile(
    r"\.(?:inputs(?:\[[^=\n]*\] *=[^=]|\.update|\.pop)|__dict__)|setattr\((?:self|cls)"
)


def class_tool(definition: Class) -> ToolDefinition | None:
    """Return the tool that a class is. A base that only other classes complete is none."""
    dialect = _dialect(definition)
    if dialect is None or _is_framework_base(definition):
        return None
    own = _own_lineage(definition)
    methods = (base.own(name) for name in dialect.run_methods for base in own)
    function = next((m for m in methods if isinstance(m, Function) and not _is_abstract(m)), None)
    if any(
        isinstance(c, Function) and c.is_decorated("abstractmethod")
        for c in definition.children.values()
    ):
        return None
    tool = ToolDefinition(
        dialect, definition, function, _attributes(own), has_known_bases=has_known_bases(definition)
    )
    is_named, is_runnable = (
        bool(tool.option("name")),
        function is not None or not has_known_bases(definition),
    )
    if is_named and is_runnable:
        return tool
    # LangChain's and CrewAI's classes are pydantic models, which may be given their name when they are made.
    is_partial = (
        "forward" in dialect.run_methods
        and not tool.option("description")
        and has_known_bases(definition)
    )
    is_meant = is_named or (function is not None and not is_partial)
    return tool if is_meant and not is_subclassed(definition) else None


def _dialect(definition: Class) -> Dialect | None:
    for base in definition.lineage[1:]:
        name = library_name(base) or ""
        for dialect in DIALECTS if name.endswith("Tool") else ():
            # A ready-made tool of the library will do as a base too.
            is_ready_made = (
                isinstance(base, External) and name.endswith("Tool") and bool(dialect.bases)
            )
            if dialect.has_name(name, dialect.bases) or (
                is_ready_made and name.partition(".")[0] in dialect.packages
            ):
                return dialect
    return None


def _is_framework_base(base: Class | External) -> bool:
    name = library_name(base) or ""
    return name.endswith("Tool") and any(
        dialect.has_name(name, dialect.bases[:1]) for dialect in DIALECTS
    )


def _own_lineage(definition: Class) -> list[Class]:
    """Return the project's classes in a lineage. In a framework's own source, its base is still left out."""
    theirs = {
        above
        for base in definition.lineage
        if isinstance(base, Class) and _is_framework_base(base)
        for above in base.lineage
    }
    return [base for base in definition.lineage if isinstance(base, Class) and base not in theirs]


def has_known_bases(definition: Class) -> bool:
    externals = (base for base in definition.lineage if isinstance(base, External))
    return all(base.qualified in _NEUTRAL_BASES or _is_framework_base(base) for base in externals)


def _is_abstract(method: Function) -> bool:
    last = method.node.body[-1]
    only_raises = (
        isinstance(last, ast.Raise)
        and last.exc is not None
        and last_name(last.exc) == "NotImplementedError"
    )
    return (only_raises and len(method.node.body) <= 2) or method.is_decorated("abstractmethod")


def _attributes(lineage: list[Class]) -> dict[str, Expression]:
    found: dict[str, Expression] = {}
    for base in reversed(lineage):
        stated = _class_attributes(base)
        found |= stated
        for method in base.children.values():
            if not isinstance(method, Function):
                continue
            if method.node.name in _DESCRIBING:  # A property.
                last = method.node.body[-1]
                found[method.node.name] = Expression(
                    getattr(last, "value", None) or _unknown(last), method
                )
            elif method.node.name in ("__init__", "__post_init__", "model_post_init"):
                # A constructor that overrides a stated attribute mostly does so only when asked to.
                assigned = own_attributes(method).items()
                found |= {
                    key: value
                    for key, value in assigned
                    if key not in stated or not constant(*stated[key])
                }
        if "inputs" in found and _SET_LATER.search(base.text):
            found["inputs"] = Expression(_unknown(base.node), base)
    return found


def _class_attributes(base: Class) -> dict[str, Expression]:
    found = {}
    for name, bindings in base.bindings.items():
        if value := next((binding.value for binding in reversed(bindings) if binding.value), None):
            if isinstance(value, ast.Call) and is_field(value):
                value = next(iter(value.args), None) or keyword(value, "default") or value
            reads_itself = isinstance(value, ast.Name) and value.id == name
            found[name] = Expression(value, base.parent if reads_itself else base)
    return found


def _unknown(near: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Name("?"), near)
