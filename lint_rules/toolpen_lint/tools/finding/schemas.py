"""Tools that are a schema, beside a function that takes a dict of arguments.

Strands' `TOOL_SPEC` and OpenAI Agents' `FunctionTool` are such, as are a dispatcher's tools.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.project.call_sites import bind
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import (
    Class,
    Expression,
    Function,
    Module,
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.declaration import Dispatch
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.containers import dict_entries
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.finding.values import Context
from toolpen_lint.tools.frameworks import openai_agents, strands
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.instances import constructors, initial_values
from toolpen_lint.tools.parameters import keyword, keyword_arguments, signature

_SCHEMA_KEYS = ("inputSchema", "input_schema", "params_json_schema")
Options = dict[str, Expression]


def strands_module(module: Module) -> Iterator[ToolDefinition]:
    spec = getattr(module.own("TOOL_SPEC"), "value", None) if "TOOL_SPEC" in module.text else None
    if spec is None:
        return
    options = as_options(Expression(spec, module))
    name = constant(*options["name"]) if "name" in options else None
    function = module.own(str(name)) or module.own(module.qualified.rpartition(".")[2])
    if isinstance(function, Function):
        yield from _strands_tool(function, Expression(spec, module))


def python_agent_tools(call: ast.Call, scope: Scope) -> Iterator[ToolDefinition]:
    """Yield the tool of Strands' `PythonAgentTool(tool_name, tool_spec, tool_func)`."""
    given = dict(zip(("tool_name", "tool_spec", "tool_func"), call.args, strict=False))
    spec = keyword(call, "tool_spec") or given.get("tool_spec")
    runner = keyword(call, "tool_func") or given.get("tool_func")
    if spec and runner:
        for function in Tracer().functions(Expression(runner, scope)):
            yield from _strands_tool(function, Expression(spec, scope))


def _strands_tool(function: Function, spec: Expression) -> Iterator[ToolDefinition]:
    if not signature(function):
        return
    options = as_options(spec)
    if "inputSchema" in options:
        options["inputSchema"] = as_options(options["inputSchema"]).get(
            "json", options["inputSchema"]
        )
    dispatch = Dispatch(request=signature(function)[0].name)
    yield tool_with_schema(strands.DIALECT, function, options, dispatch, spec)


def function_tools(module: Module) -> Iterator[ToolDefinition]:
    """Yield each `FunctionTool(...)`, and each subclass that passes the same to its base."""
    for call, scope in module.nodes_on(module.lines_holding("on_invoke_tool")):
        given = keyword(call, "on_invoke_tool") if isinstance(call, ast.Call) else None
        if not given or not isinstance(call, ast.Call) or not keyword(call, "name"):
            continue
        options = keyword_arguments(call, scope)
        options = {key: own_attribute(value) or value for key, value in options.items()}
        at = Expression(call, scope)
        for function in Tracer().functions(Expression(given, scope)):
            if len(signature(function)) == 2:
                dispatch = Dispatch(arguments=signature(function)[1].name)
                yield tool_with_schema(openai_agents.DIALECT, function, options, dispatch, at)


def tool_with_schema(
    dialect: Dialect,
    function: Function,
    written: Options,
    dispatch: Dispatch,
    registration: Expression,
    server: object = None,
) -> ToolDefinition:
    options: Options = {key: written[key] for key in ("name", "description") if key in written}
    given = next((written[key] for key in _SCHEMA_KEYS if key in written), None)
    if given:
        options["input_schema"] = given
        schema = constant(*given)
        known = schema if isinstance(schema, dict) else None
        dispatch = dispatch._replace(schema=known, model=_model(*given.scope.follow(given.node)))
    return ToolDefinition(
        dialect, function, function, options, registration, server, dispatch=dispatch
    )


def _model(node: ast.expr, scope: Scope) -> Class | None:
    match node:
        case ast.Call(ast.Attribute(owner, "model_json_schema" | "schema")):
            model = scope.resolve(owner)
            return model if isinstance(model, Class) else None
    return None


def argument_for(given: Expression, context: Context) -> Expression:
    parameter = getattr(given.scope.resolve(given.node), "node", None)
    return context.arguments.get(parameter, given) if parameter else given


def as_options(table: Expression) -> Options:
    entries = dict_entries(table.scope.follow(table.node)) or ()
    return {str(constant(*key)): value for key, value in entries}


def own_attribute(given: Expression) -> Expression | None:
    """Return the value of `self.name`, which a subclass may pass up to its base's constructor."""
    node, scope = given
    owner = scope.owner if isinstance(scope, Function) else None
    if not owner or not isinstance(node, ast.Attribute) or last_name(node.value) != "self":
        return None
    values = initial_values(owner, node.attr)
    if not values:
        stated = owner.member(node.attr)
        if isinstance(stated, Variable) and stated.value:
            return Expression(stated.value, stated.scope)
        return None
    passed = Context()
    for method in constructors(owner)[:1]:
        for call, inner in owner.module.calls("__init__"):
            if inner is method and isinstance(values[0].scope, Function):
                passed = Context(bind(values[0].scope, Expression(call, inner)))
    return argument_for(values[0], passed)
