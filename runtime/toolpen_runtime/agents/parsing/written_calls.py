"""Finding the calls that a model wrote in its text, when it should have made them natively."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from toolpen_runtime.agents.parsing import xml_calls
from toolpen_runtime.agents.parsing.patterns import (
    RESULT,
    STRING,
    THINK_END,
    THINK_START,
    end_of_reasoning,
    without_opening_reasoning,
)
from toolpen_runtime.models.formats.chat import read_arguments
from toolpen_runtime.models.messages import ToolCall

MAX_BROKEN_OBJECTS = 20

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = (
    "arguments",
    "parameters",
    "input",
    "args",
    "action_input",
    "tool_input",
    "tool_arguments",
)
_WRAPPER_KEYS = ("tool_calls", "tool_call", "function", "function_call", "action")
# These put the name in front of the arguments.
_BEFORE_NAME = (
    r"Action:[ ]*+",  # ReAct
    r"<function=",  # Llama
    r"\[TOOL_CALLS\]",  # Mistral
    r"to=(?=functions\.)",  # gpt-oss
    r"<\|tool_call_begin\|>\s*+",  # Kimi
    r"<\uff5ctool\u2581(?:sep|call\u2581begin)\uff5c>",  # DeepSeek
)
_AFTER_NAME = (
    r"\s++Action[ ]Input:|>|\[ARGS\]|[^{}\n]{0,60}?<\|message\|>|(?=\{)"
    r"|(?::\d++)?\s*+<\|tool_call_argument_begin\|>|<\uff5ctool\u2581sep\uff5c>|\n```json"
)
_NAMED = rf"(?:{'|'.join(_BEFORE_NAME)})(?P<name>[\w.]++)(?:{_AFTER_NAME})\s*+"
_LANDMARKS = re.compile(
    rf"(?P<think>{THINK_START})|(?P<think_end>{THINK_END})|(?P<result>{RESULT})"
    rf"|{xml_calls.OPENING}|(?:{_NAMED})?(?P<object>\{{)\s*+[\"'}}]"
)
_BRACES = re.compile(rf"{STRING}|(?P<brace>[{{}}])")
_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)

Parameters = Mapping[str, Collection[str]]
"""For each tool that exists, its parameters in order. Where that is a mapping, their schemas."""

# What Python thinks of the code's escapes is for the cell to say.
warnings.filterwarnings("ignore", module="<reply>")


def find_calls(text: str, parameters: Parameters) -> list[ToolCall]:
    """Return the calls in a text."""

    def calls_in(found: dict[str, Any], name: str | None) -> list[ToolCall]:
        if name:
            return [ToolCall(clean_name(name, parameters), found)]
        return list(_read_calls(found, parameters))

    spoken = without_opening_reasoning(text)
    if calls := _python_calls(spoken, parameters):
        return calls
    objects = find_objects(spoken, calls_in, parameters)
    calls = [call for found, name in objects for call in calls_in(found, name)]
    # Beside a call of a real tool, one of another is the model's note of the layout.
    return [call for call in calls if call.name in parameters] or calls


def clean_name(name: str, known: Collection[str]) -> str:
    """Return the tool that a name means, less a leaked token or a prefix such as `functions.`."""
    if name in known:
        return name
    bare = re.sub(r"<\|(?:channel|constrain)\|>\w*|<[^<>]*>|[({].*", " ", name[:500])
    meant = {word for word in re.findall(r"[\w-]++(?!\.\w)", bare) if word in known}
    return meant.pop() if len(meant) == 1 else name


def _read_calls(found: object, parameters: Parameters, depth: int = 0) -> Iterator[ToolCall]:
    if not isinstance(found, dict) or depth > 2:
        return
    name = next((found[key] for key in _NAME_KEYS if isinstance(found.get(key), str)), None)
    if name is None:
        wrapped = next((found[key] for key in _WRAPPER_KEYS if key in found), None)
        for each in wrapped if isinstance(wrapped, list) else [wrapped]:
            yield from _read_calls(each, parameters, depth + 1)
        return
    name = clean_name(name, parameters)
    key = next((key for key in _ARGUMENT_KEYS if key in found), None)
    if key:
        yield ToolCall(name, read_arguments(found[key]))
    elif name in parameters:
        beside = {key: value for key, value in found.items() if key not in _NAME_KEYS}
        if beside.keys() <= set(parameters[name]):
            yield ToolCall(name, beside)


def _python_calls(text: str, parameters: Parameters) -> list[ToolCall]:
    """Read a reply that is only `f(x=1)`, or a list of such, with literal arguments."""
    match parse(text.strip()):
        case ast.Module(body=[ast.Expr(value=ast.List(elts=nodes))]):
            pass
        case ast.Module(body=[ast.Expr(value=node)]):
            nodes = [node]
        case _:
            return []
    calls = []
    for node in nodes:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return []
        if node.func.id not in parameters:
            return []
        given = [
            *zip(parameters[node.func.id], node.args, strict=False),
            *((k.arg, k.value) for k in node.keywords),
        ]
        try:
            arguments = {name: _literal(value) for name, value in given if name}
        except _UNREADABLE:
            return []
        if len(arguments) != len(node.args) + len(node.keywords):
            return []
        calls.append(ToolCall(node.func.id, arguments))
    return calls


def find_objects(
    text: str, is_wanted: Callable[[dict[str, Any], str | None], object], parameters: Parameters
) -> list[tuple[dict[str, Any], str | None]]:
    """Return the wanted objects between the reasoning and any made-up result, with their names."""
    wanted: list[tuple[dict[str, Any], str | None]] = []
    position = broken = 0
    is_imagining = False
    while broken < MAX_BROKEN_OBJECTS:
        mark = _LANDMARKS.search(text, position)
        if not mark:
            break
        position = mark.end()
        if mark["think"]:
            position = end_of_reasoning(text, position) or len(text)
        elif mark["think_end"]:
            wanted, is_imagining = [], False
        elif mark["result"]:
            is_imagining = bool(wanted)
        else:
            name = mark["xml_name"] or mark["name"]
            if mark["xml_name"]:
                schemas = parameters.get(clean_name(name, parameters))
                found, position = xml_calls.read_arguments(text, position, schemas)
            else:
                found, position = _read_object(text, mark.start("object"))
            if found is None:
                broken += 1
            elif not is_imagining and is_wanted(found, name):
                wanted.append((found, name))
    return wanted


def _read_object(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """Read JSON, or a Python dict. What lies inside a broken object is skipped with it."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        fault = max(getattr(error, "pos", len(text)), start + 1)
    depth = 0
    for token in _BRACES.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token["brace"], 0)
        if not depth:
            match parse(text[start : token.end()]):
                case ast.Module(body=[ast.Expr(value=ast.Dict() as node)]):
                    try:
                        return _literal(node), token.end()
                    except _UNREADABLE:
                        pass
            return None, token.end()
    return None, fault


def _literal(node: ast.expr) -> Any:
    """Return a literal as JSON data, which is all that a history can hold."""
    return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False))


def parse(source: str) -> ast.Module | None:
    try:
        return ast.parse(source, "<reply>")
    except _UNREADABLE:
        return None
