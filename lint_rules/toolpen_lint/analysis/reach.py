"""Running a tool on the arguments that a model could give it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from toolpen_lint.analysis.granted import is_bound
from toolpen_lint.flow.domain.effects import SINK_KINDS, Effect, Kind, Summary
from toolpen_lint.flow.domain.operations import concatenate, union_optional, unsafe_arguments
from toolpen_lint.flow.domain.taint import URL, WHOLE, Step
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Bound,
    Closure,
    Instance,
    Singleton,
    Text,
    Value,
    literal,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.interpreter.decorators import as_passed_on, own_decorators
from toolpen_lint.flow.interpreter.interpreter import Interpreter
from toolpen_lint.flow.interpreter.objects import construct
from toolpen_lint.flow.interpreter.purity import modules_named
from toolpen_lint.flow.interpreter.sources import model_call
from toolpen_lint.flow.library.command_lines import sinks_within
from toolpen_lint.flow.library.queries import is_whole_query
from toolpen_lint.flow.state.attributes import bind
from toolpen_lint.flow.state.credentials import credentials_in_url
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Module
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import signature

_MAX_MODULES = 5
_FILE_SCHEME = "file://"
_NO_LIBRARY = ("builtins", "?")


class Reach:
    """All that one tool can do, by kind."""

    def __init__(self, summary: Summary) -> None:
        self._effects: dict[Kind, list[tuple[tuple[Step, ...], Effect]]] = defaultdict(list)
        self.modules: dict[Module, tuple[Step, ...]] = {}
        self.functions: dict[Function, None] = {}
        self.skipped_modules: set[Module] = set()
        self.is_approximate = summary.is_approximate
        for used, chain in summary.chains().items():
            self.modules.setdefault(used.scope.module, chain)
            self.skipped_modules.update(*map(modules_named, used.skipped))
            if isinstance(used.scope, Function):
                self.functions[used.scope] = None
            for effect in used.effects.values():
                self._effects[effect.kind].append((chain, effect))
                for each in _implied(effect) if effect.value.tainted else ():
                    self._effects[each.kind].append((chain, each))

    @property
    def has_suspect_flow(self) -> bool:
        """Whether an argument reaches a sink, or a secret is shown."""
        reaches_sink = any(
            unsafe_arguments(effect.value, SINK_KINDS[effect.kind])
            for effect in self.of(*SINK_KINDS)
            if not _only_searches(effect)
        )
        return reaches_sink or bool(self.of(Kind.OUTPUT))

    def of(self, *kinds: Kind) -> list[Effect]:
        """Return the effects of some kinds, each with the chain of calls from the tool to it."""
        found = (entry for kind in kinds for entry in self._effects[kind])
        return [
            Effect(kind, at, name, value, chain + calls, request)
            for chain, (kind, at, name, value, calls, request) in found
        ]


def _only_searches(effect: Effect) -> bool:
    """Return whether an argument is sent as a whole query, and no skipped code has changed it."""
    if effect.kind is not Kind.QUERY or any(each.form != WHOLE for each in taints_of(effect.value)):
        return False
    return all(is_whole_query(text) for text in texts_of(effect.value) if text.tainted)


def _implied(effect: Effect) -> Iterable[Effect]:
    """Return the sinks that show only once an effect has all its callers' arguments."""
    if effect.kind in (Kind.COMMAND, Kind.LOCAL_SHELL, Kind.INPUT):
        return sinks_within(effect)
    opened = [
        effect._replace(kind=Kind.READ, value=_path_in(url), request=None)
        for url in texts_of(effect.value)
        if effect.kind == Kind.CONNECT and is_file_url(url)
    ]
    if effect.request is None:
        return opened
    # Where the model chooses the host too, that is the graver finding.
    urls = [url for url in texts_of(effect.value) if not unsafe_arguments(url, URL)]
    return opened + [
        effect._replace(kind=Kind.SIGNED_REQUEST, value=url)
        for url in urls
        if len(url.parts) > 1 and (effect.request.credentials or credentials_in_url(url))
    ]


def is_file_url(url: Text) -> bool:
    return url.prefix.startswith(_FILE_SCHEME)


def _path_in(url: Text) -> Value:
    return concatenate([literal(url.prefix.removeprefix(_FILE_SCHEME)), Text(url.parts[1:])])


def reach_of(tool: ToolDefinition, *, exact: bool = False) -> Reach:
    """Return what a tool does when it is made, set up and called.

    An `exact` run, which any tool with grants gets, finds every import and host. For the others
    an approximate run is enough, if it finds nothing suspect.
    """
    return _reach(tool, exact or is_bound(tool))


@memoized
def _reach(tool: ToolDefinition, exact: bool) -> Reach:
    reach = _follow(tool, may_skip=not exact, exact=exact)
    is_decorated = not exact and bool(tool.function and own_decorators(tool.function))
    if (reach.is_approximate or is_decorated) and reach.has_suspect_flow:
        return _follow(tool, may_skip=False, exact=exact)
    return reach


def _follow(tool: ToolDefinition, *, may_skip: bool, exact: bool) -> Reach:
    selector = Text((tool.known_name,)) if tool.dispatch and tool.known_name else None
    interpreter = Interpreter(may_skip=may_skip, follows_definitions=exact, selector=selector)
    summary = Summary(tool.module)
    outer = tool.definition.parent
    frame = Frame(interpreter, outer, outer, summary, {})
    frame.is_tool = True
    run = partial(_run, frame, tool, follows_decorators=not may_skip)
    interpreter.guarded(frame, tool.definition.node, run)
    interpreter.finish()
    reach = Reach(summary)
    if tool.function is not None:
        reach.functions[tool.function] = None
        reach.modules.setdefault(tool.function.module, ())
    return reach


def _run(frame: Frame, tool: ToolDefinition, *, follows_decorators: bool) -> None:
    node, function = tool.definition.node, tool.function
    instance: Value = UNKNOWN
    provided = (*_NO_LIBRARY, *tool.dialect.packages)
    if tool.owner is not None:
        # A constructor that meets a limit must not cost the tool its run.
        made = frame.interpreter.guarded(frame, node, partial(_made, frame, tool, tool.owner))
        instance = made or Instance(tool.owner, {})
        for base in tool.owner.lineage:
            if not isinstance(base, Class) and base.qualified.partition(".")[0] not in provided:
                frame.note_import(node, base.qualified)
    if function is None:
        return
    _run_defaults(frame, tool)
    call, callee = model_call(frame, tool), Closure(function.node, function, {})
    if type(instance) is Instance and function.owner is not None and "self" not in call.arguments:
        method = bind(frame, function, instance, node, function.node.name)
        call = call.preceded_by(method.arguments) if type(method) is Bound else call
    if follows_decorators:
        call.arguments = as_passed_on(frame, function, call.arguments)
    frame.interpreter.run_tool(frame, callee, call)


def _made(frame: Frame, tool: ToolDefinition, cls: Class) -> Value:
    return construct(cls, _construction(frame, tool, cls), then=("setup",))


def _run_defaults(frame: Frame, tool: ToolDefinition) -> None:
    """Evaluate the defaults, which the model may keep. Every schema but smolagents' shows them."""
    shown = () if tool.framework == "smolagents" else tool.documentation.schema_parameters
    is_exact = frame.interpreter.follows_definitions
    for parameter in {each.node: each for each in (*tool.parameters, *shown)}.values():
        default = parameter.default
        if default is None and (is_exact or parameter.field_option("default_factory")):
            default = parameter.written_default
        if default is not None and type(default) is not ast.Constant:
            outside = Frame(frame.interpreter, parameter.scope, parameter.scope, frame.summary, {})
            value = frame.interpreter.evaluate(outside, default)
            if default is parameter.default and any(parameter.node is each.node for each in shown):
                frame.interpreter.note_leak(outside, default, "shown as a default", value)


def _construction(frame: Frame, tool: ToolDefinition, cls: Class) -> Call:
    """Return the call that makes a tool's object: with a pack's own arguments, or with any."""
    pack = tool.module.view.pack
    if pack is None or not tool.is_class:
        return Call(frame, tool.definition.node, _objects_given(frame, cls), {"**": UNKNOWN})
    given = pack.arguments.get(tool.name) or pack.arguments.get(cls.node.name, {})
    arguments: Arguments = {
        name: literal(value) if isinstance(value, str) else UNKNOWN for name, value in given.items()
    }
    return Call(frame, tool.definition.node, arguments)


def _objects_given(frame: Frame, cls: Class) -> Arguments:
    """Return the objects that the project hands to a class's constructor, by parameter."""
    initialiser = cls.member("__init__")
    if not isinstance(initialiser, Function):
        return {}
    parameters = [each for each in signature(initialiser) if not each.is_variadic]
    if all(each.type.kind in ("str", "int", "float", "bool") for each in parameters):
        return {}
    view, name = cls.module.view, cls.node.name
    paths = [path for path in view.find("import", importing=[name]) if not view.is_test(path)]
    found: Arguments = {}
    for module in dict.fromkeys([cls.module, *map(view.load, paths[:_MAX_MODULES])]):
        for call, scope in module.calls(name):
            if scope.resolve(call.func) is not cls:
                continue
            written = dict(zip((each.name for each in parameters), call.args, strict=False))
            written |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            aside = Frame(frame.interpreter, scope, scope, Summary(scope), {})
            for key, node in written.items():
                value = frame.interpreter.evaluate(aside, node)
                if _is_object(value):
                    found[key] = union_optional(found.get(key), value) or value
    return found


def _is_object(value: Value) -> bool:
    # A plain setting is left open, as another caller may choose another.
    return any(type(option) not in (Text, Singleton) for option in options_of(value))
