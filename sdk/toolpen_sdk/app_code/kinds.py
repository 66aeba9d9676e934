"""Telling from its syntax what a top-level statement is for."""

from __future__ import annotations

import ast
import re

from toolpen_sdk.app_code.names import Definition, Function, dotted, same_scope

# Any use of one of these builds a user interface, a web server or an agent's telemetry.
APP_PACKAGES = frozenset(
    {"gradio", "streamlit", "chainlit", "nicegui", "dash", "panel", "tkinter", "spaces"}
    | {"flask", "fastapi", "starlette", "uvicorn", "typer", "click", "argparse"}
    | {"openinference", "phoenix", "langfuse", "agentops", "logfire", "IPython"}
)
# Importing one of these changes what another library does, or is how a project says it needs it.
SIDE_EFFECT_PACKAGES = frozenset(
    {"mpl_toolkits", "hvplot", "pillow_avif", "rioxarray", "pandas_ta", "scienceplots", "janitor"}
    | {"japanize_matplotlib", "koreanize_matplotlib", "openpyxl", "xlrd", "lxml", "tabulate"}
)
_BUILDS_APP = re.compile(
    r"\w*(Agent|Model|LLM|UI|Server|Executor|Crew|OpenAI|Anthropic)|Chat[A-Z]\w*"
    r"|FastMCP|Runner|StateGraph|Task|InferenceClient|MCPClient|ToolCollection"
    r"|(create|initialize)_\w*agent|init_chat_model|load_tool|from_hub|from_space|load_pack"
    r"|(notebook_)?login|input|getpass"
)
_RUNS_APP = re.compile(
    r"a?(run|stream|invoke|kickoff|launch|serve|chat)(_\w+)?|main|mainloop|start|push_to_hub"
)
_TOOL_WORD = re.compile(r"tool(?!s\b|pen)", re.IGNORECASE)
_REPORTS = frozenset(
    {"print", "pprint", "exit", "quit", "debug", "info", "warn", "warning", "error", "critical"}
)


def builds_app(call: ast.Call) -> bool:
    """Return whether a call makes an agent, a model, a user interface or a server."""
    return any(_BUILDS_APP.fullmatch(part) for part in dotted(call.func)[-2:])


def has_run_call(statement: ast.stmt) -> bool:
    """Return whether a statement would run an agent or a server, supposing it names one."""
    return any(
        isinstance(node, ast.While)
        or (isinstance(node, ast.Call) and _RUNS_APP.fullmatch(dotted(node.func)[-1]))
        for node in same_scope(statement)
    )


def is_main_block(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(ast.Compare(left, [ast.Eq()], [right]), _, []):
            return {ast.unparse(left), ast.unparse(right)} == {"__name__", "'__main__'"}
    return False


def makes_tool(callee: ast.expr) -> bool:
    """Return whether a decorator or callee is named as those that make or register tools are."""
    parts = dotted(callee)[-2:]
    if parts[-1].startswith("from_") or parts[-1] == "add_function":
        return any(_TOOL_WORD.search(part) for part in parts)
    return parts[-1] == "list_tools" or bool(_TOOL_WORD.search(parts[-1]))


def is_tool_definition(node: ast.AST) -> bool:
    if isinstance(node, Function):
        return any(map(makes_tool, node.decorator_list))
    if not isinstance(node, ast.ClassDef):
        return False
    has_attributes = {"name", "description"} <= class_attributes(node).keys()
    has_method = any(isinstance(one, Function) and is_tool_definition(one) for one in node.body)
    return has_method or any(map(makes_tool, node.bases)) or (has_attributes and bool(node.bases))


def registers_tools(node: ast.AST) -> bool:
    """Return whether a function puts tools on a server or a toolset when it is called."""
    if not isinstance(node, Function):
        return False
    inside = [inner for statement in node.body for inner in ast.walk(statement)]
    callees = [inner.func for inner in inside if isinstance(inner, ast.Call)]
    callees += [
        one for inner in inside if isinstance(inner, Function) for one in inner.decorator_list
    ]
    return any(len(dotted(callee)) > 1 and makes_tool(callee) for callee in callees)


def tool_names(node: Definition) -> set[str]:
    """Return the names by which the settings may refer to a tool's definition."""
    values: list[ast.expr] = []
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call):
            values += decorator.args[:1]
            values += [
                one.value for one in decorator.keywords if (one.arg or "").startswith("name")
            ]
    if isinstance(node, ast.ClassDef) and "name" in class_attributes(node):
        values.append(class_attributes(node)["name"])
    return {str(value.value) for value in values if isinstance(value, ast.Constant)} or {node.name}


def class_attributes(node: ast.ClassDef) -> dict[str, ast.expr]:
    attributes = {}
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                attributes[name] = value
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                attributes[name] = value
    return attributes


def is_constant(statement: ast.stmt) -> bool:
    """Return whether a statement is a docstring, or names a value that takes no call to make."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return False
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(statement))
    reads_item = any(isinstance(node, ast.Subscript) for node in ast.walk(statement))
    return only_declares(statement) and not has_call and not reads_item


def only_declares(statement: ast.stmt) -> bool:
    """Return whether a statement does no more than bind names, print, or refuse to go on."""
    return all(_declares(node) for node in same_scope(statement) if isinstance(node, ast.stmt))


def _declares(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets):
            return all(map(_is_variable, targets))
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return _is_variable(target)
        case ast.Expr(ast.Call(callee)):
            return dotted(callee)[-1] in _REPORTS
        case ast.Expr(value):
            return isinstance(value, ast.Constant)
    return not isinstance(statement, ast.Delete)


def _is_variable(target: ast.expr) -> bool:
    if isinstance(target, ast.Tuple | ast.List):
        return all(map(_is_variable, target.elts))
    return isinstance(target, ast.Name) and target.id != "_"
