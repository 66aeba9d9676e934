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
from toolpen_lint.tools.hosts import Registrar, library_name, library_names
from toolpen_lint.tools.instances import own_attributes
from toolpen_lint.tools.parameters import is_field, keyword
from toolpen_lint.tools.texts import docstring_of

_NEUTRAL_BASES = ("abc.ABC", "typing.Generic", "builtins.object")
_DESCRIBING = ("name", "description", "inputs", "output_type", "args_schema")
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_CHANGES_INPUTS = re.compile(
    r"\binputs(?:\[[^=\n]*\] *=[^=]|\.update|\.pop| *\|=)|\.__dict__|setattr\((?:self|cls)"
)
_BUILDS_FORWARD = re.compile(r"""\.forward *=[^=]|setattr\([\w.()]+, *["']forward["']""")


def class_tool(definition: Class) -> ToolDefinition | None:
    """Return the tool that a class is. A base that only other classes complete is none."""
    dialect = dialect_of(definition)
    if dialect is None or _is_framework_base(definition) or _has_abstract_method(definition):
        return None
    own, has_known_bases = _own_lineage(definition), _has_known_bases(definition)
    function = run_method(own, dialect.run_methods)
    indirect = _indirect_method(definition, own, function) if dialect.has_inputs else None
    tool = ToolDefinition(
        dialect,
        definition,
        indirect or function,
        attributes(own),
        has_known_bases=has_known_bases,
        is_indirect=indirect is not None,
    )
    is_named = bool(tool.option("name"))
    if is_named and (tool.function or not has_known_bases):
        return tool
    # A class of LangChain or CrewAI is a pydantic model, and may get its name when it is made.
    is_partial = dialect.has_inputs and has_known_bases and not tool.option("description")
    is_meant = is_named or (tool.function is not None and not is_partial)
    return tool if is_meant and not is_subclassed(definition) else None


def schema_tool(definition: Class, registrar: Registrar, decorator: Expression) -> ToolDefinition:
    """Return the tool that a decorated model is: a schema, with no code to run."""
    node, docstring = definition.node, docstring_of(definition)
    options = {
        "name": Expression(ast.copy_location(ast.Constant(node.name), node), definition.parent),
        "args_schema": Expression(ast.copy_location(ast.Name(node.name), node), definition.parent),
    }
    if docstring and isinstance(docstring.node, ast.expr):
        options["description"] = Expression(docstring.node, definition)
    options |= registrar.options
    return ToolDefinition(registrar.dialect, definition, None, options, decorator)


def dialect_of(definition: Class) -> Dialect | None:
    """Return the dialect of the framework whose class of tools a class extends, if any."""
    for base in definition.lineage[1:]:
        name = library_name(base)
        for dialect in DIALECTS if name.endswith("Tool") else ():
            # A ready-made tool of the library will do as a base too.
            is_ready_made = (
                isinstance(base, External) and name.partition(".")[0] in dialect.packages
            )
            if dialect.has_name(name, dialect.bases) or (is_ready_made and dialect.bases):
                return dialect
    return None


def _is_framework_base(base: Class | External) -> bool:
    name = library_name(base)
    return name.endswith("Tool") and any(each.has_name(name, each.bases[:1]) for each in DIALECTS)


def _own_lineage(definition: Class) -> list[Class]:
    """Return the project's classes in a lineage, less the framework's if its source is there."""
    classes = definition.project_lineage
    theirs = {above for base in classes if _is_framework_base(base) for above in base.lineage}
    return [base for base in classes if base not in theirs]


def _has_known_bases(definition: Class) -> bool:
    externals = (base for base in definition.lineage if isinstance(base, External))
    return all(base.qualified in _NEUTRAL_BASES or _is_framework_base(base) for base in externals)


def run_method(lineage: list[Class], names: tuple[str, ...]) -> Function | None:
    methods = (base.own(name) for name in names for base in lineage)
    return next((each for each in methods if isinstance(each, Function) and _runs(each)), None)


def _indirect_method(
    definition: Class, own: list[Class], forward: Function | None
) -> Function | None:
    """Return the method that gets the model's arguments, where that is not `forward`."""
    if any(name.endswith(".PipelineTool") for name in library_names(definition)):
        return run_method(own, ("encode", "forward"))
    builder = next((base for base in own if _BUILDS_FORWARD.search(base.text)), None)
    if builder is None or (forward and forward.parent in own[: own.index(builder)]):
        return None
    # The base may write `forward` as text, so the method that it calls is found in the text.
    called = re.findall(r"self\.(\w+)[(,] ?\*", builder.text)
    called += re.findall(r"self\.(?!__)(\w+)\b", builder.text)
    overridden = run_method(own[: own.index(builder)], tuple(called))
    return overridden or (run_method(own, tuple(called[:1])) if builder is definition else None)


def _has_abstract_method(definition: Class) -> bool:
    return any(method.is_decorated("abstractmethod") for method in definition.functions())


def _runs(method: Function) -> bool:
    """Tell a method from a stub that is there to be overridden."""
    match method.node.body:
        case [ast.Raise(ast.expr() as error)] | [_, ast.Raise(ast.expr() as error)]:
            if last_name(error) == "NotImplementedError":
                return False
    return not method.is_decorated("abstractmethod")


def attributes(lineage: list[Class]) -> dict[str, Expression]:
    found: dict[str, Expression] = {}
    for base in reversed(lineage):
        stated = _class_attributes(base)
        found |= stated
        for method in base.children.values():
            if not isinstance(method, Function):
                continue
            if method.node.name in _DESCRIBING:  # A property.
                last = method.node.body[-1]
                value = getattr(last, "value", None) or _unknown(last)
                found[method.node.name] = Expression(value, method)
            elif method.node.name in _CONSTRUCTORS:
                # A constructor that overrides a stated attribute mostly does so only on request.
                for key, assigned in own_attributes(method).items():
                    if key not in stated or not constant(*stated[key]):
                        found[key] = assigned
        if "inputs" in found and _CHANGES_INPUTS.search(_outside_run_methods(base)):
            found["inputs"] = Expression(_unknown(base.node), base)
    return found


def _outside_run_methods(base: Class) -> str:
    """Return a class's text, less `forward`, where `inputs` is a likely name for a variable."""
    forward = base.own("forward")
    return base.text.replace(forward.text, "") if isinstance(forward, Function) else base.text


def _class_attributes(base: Class) -> dict[str, Expression]:
    found = {}
    for name, bindings in base.bindings.items():
        value = next((binding.value for binding in reversed(bindings) if binding.value), None)
        if value is None:
            continue
        if isinstance(value, ast.Call) and is_field(value):
            value = next(iter(value.args), None) or keyword(value, "default") or value
        reads_itself = isinstance(value, ast.Name) and value.id == name
        found[name] = Expression(value, base.parent if reads_itself else base)
    return found


def _unknown(near: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Name("?"), near)
