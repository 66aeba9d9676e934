"""Built-in functions, containers and the environment."""

from __future__ import annotations

from toolpen_lint.flow.domain.containers import element_of, extended, list_of, mapping, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import NO_FACTS, condition, facts_about, outcomes
from toolpen_lint.flow.domain.operations import derived, derived_from_all, union, union_optional
from toolpen_lint.flow.domain.taint import ALL_SINKS, EVERY_VARIABLE, SYNTAX, Facts, Source
from toolpen_lint.flow.domain.values import (
    NEVER,
    NONE,
    UNKNOWN,
    Container,
    Instance,
    Library,
    Namespace,
    Text,
    Value,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.library.code import look_up
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state import guards
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.environment import is_environment, read_variable, variable
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.names import or_declared
from toolpen_lint.flow.state.variables import with_field
from toolpen_lint.project.scopes import Function, last_name


def _same(call: Call) -> Value:
    return call.first


def _list(call: Call) -> Value:
    if not call.arguments:
        return Container({})
    given = call.first
    return given if type(given) is Container and not given.keys else list_of(element_of(given))


def _reordered(call: Call) -> Value:
    if key := call.find("key"):
        call.invoke(key, {0: element_of(call.first)})
    return list_of(element_of(call.first))


def _chosen(call: Call) -> Value:
    return union([element_of(call.first), *call.positional[1:]])


def _extreme(call: Call) -> Value:
    return element_of(_reordered(call)) if len(call.positional) == 1 else union(call.positional)


def _dict(call: Call) -> Value:
    given = call.find(0)
    if given is not None and is_environment(given):
        return given
    others = call.unplaced.get("**")
    result = mapping({})
    for more in (given, mapping(call.keywords, others, others)):
        if more is not None and type(result) is Container:
            result = extended(result, more)
    return result


def _all(call: Call) -> Value:
    if_true, if_false = outcomes(element_of(call.first))
    return condition(if_true or NO_FACTS, _apart_from_items(call, if_false))


def _any(call: Call) -> Value:
    if_true, if_false = outcomes(element_of(call.first))
    return condition(_apart_from_items(call, if_true), if_false or NO_FACTS)


def _apart_from_items(call: Call, facts: Facts | None) -> Facts:
    """Return what a test of one item shows, as of one allowed folder. It says nothing of others."""
    generators = getattr(call.written.get(0), "generators", None)
    if not facts or not generators:
        return NO_FACTS
    lists = [call.frame.iterated.get(last_name(each.target)) for each in generators]
    if None in lists:
        return NO_FACTS
    items = {taint.source for each in lists if each for taint in taints_of(each)}
    sources = ((key, key if isinstance(key, Source) else key[0]) for key in facts)
    return {key: facts[key] for key, source in sources if source not in items}


def _truth(call: Call) -> Value:
    if_true, if_false = outcomes(call.first)
    return condition(if_true or NO_FACTS, if_false or NO_FACTS)


def _strictly_parsed(call: Call) -> Value:
    if not call.get(1, "format").tainted:
        call.frame.assume(facts_about(call.first, ALL_SINKS))  # It raises for any other text.
    return UNKNOWN


def _type(call: Call) -> Value:
    given = call.first
    if type(given) is Instance:
        return Namespace(given.of)
    return given if any(taint.form == SYNTAX for taint in taints_of(given)) else UNKNOWN


def _getattr(call: Call) -> Value:
    owner, found = call.first, []
    for name in texts_of(call.get(1)):
        if name.constant is not None:
            found.append(attribute(call.frame, owner, name.constant, call.node))
        elif type(owner) is Instance:  # As in `getattr(self, f"do_{action}")`.
            methods = (each for base in owner.of.project_lineage for each in base.functions())
            for method in (each.node.name for each in methods):
                if method.startswith(name.prefix) and not method.startswith("__"):
                    found.append(attribute(call.frame, owner, method, call.node))
        elif type(owner) is Library and owner.name.startswith(("requests", "httpx", "aiohttp")):
            # Which verb it is makes no difference.
            found.append(attribute(call.frame, owner, "get", call.node))
        elif type(owner) is Library:
            found.append(look_up(call, owner.name, name))
        elif type(owner) is Namespace:  # As in `getattr(actions, name)`.
            members = [
                child.node.name
                for child in owner.scope.children.values()
                if isinstance(child, Function)
            ]
            meant = [
                member
                for member in members
                if member.startswith(name.prefix) and not member.startswith("__")
            ]
            found += [attribute(call.frame, owner, member, call.node) for member in meant]
        else:
            found.append(derived(owner))
    return union([*found, *call.positional[2:]])


def _print(call: Call) -> Value:
    if "file" not in call.arguments or type(call.arguments["file"]) is Library:
        for value in call.positional:
            call.frame.interpreter.note_leak(call.frame, call.node, "printed", value)
    return NONE


def _field(call: Call) -> Value:
    if factory := call.find("default_factory"):
        return call.invoke(factory, {})
    return call.find(0, "default") or UNKNOWN


def _fields(call: Call) -> Value:
    given = call.first
    if type(given) is Library:
        return Library(f"{given.name}.__dict__")
    return mapping(dict(given.fields.items())) if type(given) is Instance else derived(given)


def _replaced(call: Call) -> Value:
    result = call.first
    for name, value in call.keywords.items():
        result = with_field(result, str(name), value)
    return result


def _getenv(call: Call) -> Value:
    value = read_variable(call.frame, call.node, call.get(0, "key"))
    default = call.find(1, "default")
    return union_optional(value, None if default is NONE else default) or UNKNOWN


def _whole_environment(call: Call) -> Value:
    call.emit(Kind.ENVIRONMENT)
    if call.name.endswith("copy"):
        return Library("os.environ")
    every = variable(EVERY_VARIABLE)
    return list_of(sequence([UNKNOWN, every]) if call.name.endswith("items") else every)


def _walk_syntax(call: Call) -> Value:
    tree = call.first
    return list_of(derived(tree, form=SYNTAX)) if type(tree) is Text else UNKNOWN


def _parsed(call: Call) -> Value:
    return derived(call.first)


MODELS: dict[str, FunctionModel] = table(
    (
        "copy.{copy,deepcopy} contextlib.{closing,aclosing,nullcontext} types.MappingProxyType",
        _same,
    ),
    ("asyncio.{run,wait_for,create_task,ensure_future,shield}", _same),
    ("typing.cast", lambda call: or_declared(call.get(1), call.written.get(0), call.frame.outer)),
    ("list tuple set frozenset iter collections.deque", _list),
    ("sorted reversed", _reordered),
    ("next anext random.choice", _chosen),
    ("min max", _extreme),
    ("dict collections.OrderedDict types.SimpleNamespace", _dict),
    ("collections.defaultdict", lambda call: mapping({})),
    ("dict.fromkeys", lambda call: list_of(element_of(call.first))),
    ("enumerate", lambda call: list_of(sequence([UNKNOWN, element_of(call.first)]))),
    (
        "zip itertools.{product,zip_longest}",
        lambda call: list_of(sequence(map(element_of, call.positional))),
    ),
    ("itertools.chain", lambda call: list_of(union(map(element_of, call.positional)))),
    ("itertools.islice", lambda call: list_of(element_of(call.first))),
    ("asyncio.gather", lambda call: sequence(call.positional, call.unplaced.get("*"))),
    ("all", _all),
    ("any", _any),
    ("bool", _truth),
    ("len round abs sum range hasattr", lambda call: UNKNOWN),
    ("int float uuid.UUID decimal.Decimal", _strictly_parsed),
    ("datetime.{date,datetime}.{strptime,fromisoformat}", _strictly_parsed),
    ("exit quit sys.exit os._exit flask.abort", lambda call: NEVER),
    ("isinstance", lambda call: guards.is_instance(call.first, call.get(1))),
    ("type", _type),
    ("getattr", _getattr),
    ("print pprint.pprint rich.print sys.{stdout,stderr}.write", _print),
    (
        "pydantic.{Field,PrivateAttr} pydantic.{fields,v1}.{Field,PrivateAttr} dataclasses.field",
        _field,
    ),
    ("vars dataclasses.asdict", _fields),
    ("dataclasses.replace copy.replace", _replaced),
    ("os.getenv os.environ.{get,pop,setdefault}", _getenv),
    ("os.environ.{copy,items,values}", _whole_environment),
    ("ast.walk", _walk_syntax),
    ("ast.{parse,literal_eval,unparse,fix_missing_locations,Expression,Module}", _parsed),
    (
        "json.{loads,load} yaml.{safe_load,safe_load_all} tomllib.loads csv.{reader,DictReader}",
        _parsed,
    ),
    ("pydantic.TypeAdapter().validate_{python,json}", _parsed),
    ("mcp.types.TextContent", lambda call: derived_from_all(call.arguments.values())),
)
