"""Tools with no framework: schemas that are offered to a model's API, or over JSON-RPC, by hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Expression, Function, Module, Scope
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.lambdas import lambda_functions
from toolpen_lint.tools.finding.likely import HANDLES_CALLS
from toolpen_lint.tools.finding.schemas import Options, as_options
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.hosts import is_framework_source
from toolpen_lint.tools.parameters import keyword_arguments, signature

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def offers(module: Module, lines: list[int]) -> Iterator[tuple[Expression, list[ToolDefinition]]]:
    """Yield each list of literal schemas on these lines, with the tools that are found for it."""
    if not lines or module.is_test or is_framework_source(module):
        return
    if not module.view.find(HANDLES_CALLS) and "function_call" not in module.text:
        return  # Nothing runs a model's call, so any schema here is only data.
    for node, scope in module.nodes_on(lines):
        request = _entries(node, scope)
        schemas = dict(_schemas(request["tools"])) if "tools" in request else {}
        if schemas and not _is_for_output(request, len(schemas)):
            offer = request["tools"]
            yield offer, [tool for name in schemas for tool in _tools(name, schemas[name], offer)]


def _entries(node: ast.AST, scope: Scope) -> Options:
    if isinstance(node, ast.Call):
        return keyword_arguments(node, scope)
    return as_options(Expression(node, scope)) if isinstance(node, ast.Dict) else {}


def _schemas(offer: Expression) -> Iterator[tuple[str, Expression]]:
    """Yield the name and the schema of each tool. What a caller hands in is the caller's offer."""
    tracer = Tracer(visits_callers=False)
    for item, context in tracer.items(offer):
        entries = _entries(*item) if isinstance(item, Expression) else {}
        if "function" in entries and "name" not in entries:  # As chat completions nest it.
            entries = as_options(entries["function"])
        schema = next((entries[key] for key in _SCHEMA_KEYS if key in entries), None)
        if schema and "name" in entries:
            yield from ((name, schema) for name, _ in tracer.texts(entries["name"], context))


def _is_for_output(request: Options, count: int) -> bool:
    """Tell whether the model is made to fill in one schema, as is done for structured output."""
    if "tool_choice" not in request:
        return False
    choice = ast.unparse(request["tool_choice"].node)
    return "auto" not in choice and (count == 1 or "name" in choice)


def _tools(name: str, schema: Expression, offer: Expression) -> Iterator[ToolDefinition]:
    properties = as_options(schema).get("properties")
    offered = as_options(properties) if properties else {}
    is_empty = properties is not None and constant(*properties) == {}
    for function in _functions(name, [offer.scope, schema.scope]):
        if function is offer.scope:
            continue  # It asks the model, and is only named alike.
        options = {"name": Expression(ast.Constant(name), offer.scope)}
        parameters = signature(function)
        if properties and (is_empty or any(each.name in offered for each in parameters)):
            options["properties"] = properties
        elif any(each.type.kind in ("class", "external") for each in parameters):
            continue  # It takes neither the arguments nor a dict of them.
        yield ToolDefinition(OTHER, function, function, options, offer, is_indirect=True)


def _functions(name: str, scopes: list[Scope]) -> list[Function]:
    """Return the functions that a table near by has under a name, or else that have the name."""
    found = []
    for module in dict.fromkeys(scope.module for scope in scopes):
        for node, scope in module.nodes_on(module.lines_holding(f'"{name}":', f"'{name}':")):
            entry = _entries(node, scope).get(name) if isinstance(node, ast.Dict) else None
            if entry:
                found += lambda_functions(entry) or Tracer(visits_callers=False).functions(entry)
    named = [scope.lookup(name) for scope in scopes]
    named += [
        each.owner.member(name) for each in scopes if isinstance(each, Function) and each.owner
    ]
    return found or [each for each in named if isinstance(each, Function)][:1]
