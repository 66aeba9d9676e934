"""The tools that a class is or holds, in the frameworks that have no dialect of their own."""

from __future__ import annotations

import re
from collections.abc import Iterator

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Function
from toolpen_lint.tools.declaration import Dispatch
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.classes import attributes, run_method
from toolpen_lint.tools.finding.likely import decorator_options, subclass_tool
from toolpen_lint.tools.frameworks import OTHER, others
from toolpen_lint.tools.hosts import library_name
from toolpen_lint.tools.parameters import signature

_TOOL_BASES = ("Tool", "ToolMessage", "ToolWithFileAccess")
# An Open WebUI tool need import nothing, so it is known by its header or its own names.
_OPEN_WEBUI = re.compile(r"^title:|\bValves\b|__(?:user|event_emitter)__|open_webui", re.MULTILINE)


def class_tools(kind: Class) -> Iterator[ToolDefinition]:
    """Yield the tool that a class is, or those of its own methods that are tools."""
    methods = kind.functions()
    public = [each for each in methods if each.node.name[0] != "_"]
    names: list[str] = []
    if kind.node.name == "Tools" and _OPEN_WEBUI.search(kind.module.text):
        names = [each.node.name for each in public]
    for base in map(library_name, kind.lineage[1:]):
        package, name = base.partition(".")[0], base.rpartition(".")[2]
        if package in others.RUN_METHODS and name.endswith(_TOOL_BASES):
            yield from _run_by(kind, package)
            return
        if package == "langroid" and name.endswith("Agent"):
            yield from filter(None, map(_message_handler, public))
            return
        if package in OTHER.packages and name in others.TOOLKITS:
            text = "\n".join(each.text for each in kind.project_lineage)
            names = re.findall(r"\w+", " ".join(re.findall(others.TOOLKITS[name], text)))
    for method in methods:
        if method.node.name in names and not method.is_decorated("property", "cached_property"):
            yield ToolDefinition(OTHER, method, method, {}, is_indirect=True)
    if not names:
        yield from filter(None, [subclass_tool(kind)])


def _run_by(kind: Class, package: str) -> Iterator[ToolDefinition]:
    function = run_method(kind.project_lineage, others.RUN_METHODS[package])
    if function is None:
        return
    stated = attributes(kind.project_lineage) | decorator_options(kind)
    is_message = package == "langroid"
    name = stated.get("request" if is_message else "name")
    dispatch = Dispatch(request="self", model=kind) if is_message else None
    options = {"name": name} if name else {}
    yield ToolDefinition(OTHER, kind, function, options, dispatch=dispatch, is_indirect=True)


def _message_handler(method: Function) -> ToolDefinition | None:
    """Return the tool that a method of a Langroid agent is, if a message is routed to it."""
    if not signature(method):
        return None
    first, view = signature(method)[0], method.module.view
    name = method.node.name.removesuffix("_async")
    candidates: list[object] = [first.type.definition]
    if first.type.kind in ("unknown", "any"):
        modules = view.search(rf"""request(?:: str)? = ["']{name}["']""")
        candidates = [each for module in modules for each in module.definitions()]
    routed = (each for each in candidates if isinstance(each, Class) and _is_routed(each, name))
    message = next(routed, None)
    is_ready_made = first.type.kind == "external" and re.match(r"langroid.*Tool$", first.type.name)
    if message is None and not is_ready_made:
        return None
    dispatch = Dispatch(request=first.name, model=message)
    return ToolDefinition(OTHER, method, method, {}, dispatch=dispatch if message else None)


def _is_routed(message: Class, method: str) -> bool:
    stated = attributes(message.project_lineage)
    route = stated.get("_handler") or stated.get("request")
    return route is not None and constant(*route) == method
