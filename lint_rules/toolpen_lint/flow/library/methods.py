"""The methods of strings, paths, lists and dictionaries."""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Callable

from toolpen_lint.flow.domain.containers import (
    contents,
    element_of,
    extended,
    item,
    keys_of,
    list_of,
    mapping,
    sequence,
    with_item,
)
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import NO_FACTS, UNDECIDED, condition, facts_about
from toolpen_lint.flow.domain.joins import join_path, resolve
from toolpen_lint.flow.domain.operations import (
    concatenate,
    derived,
    derived_from_all,
    sanitized,
    union,
    union_pair,
)
from toolpen_lint.flow.domain.sanitizers import safe_with, safe_without
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    ALL_SINKS,
    CLOSING_QUOTE,
    EQUIVALENT,
    EVAL,
    OPTION,
    PATH,
    SHELL,
    SQL,
    UNQUOTED,
    URL,
)
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Container,
    Library,
    Text,
    Value,
    constant_of,
    literal,
)
from toolpen_lint.flow.library import files
from toolpen_lint.flow.library.command_lines import extended_command, split_command
from toolpen_lint.flow.library.databases import ANY_DATABASE
from toolpen_lint.flow.library.dispatch import call_unknown
from toolpen_lint.flow.library.tables import expand, table
from toolpen_lint.flow.state import guards
from toolpen_lint.flow.state.environment import note_variable_use
from toolpen_lint.flow.state.formatting import brace_format
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.variables import change

TextMethod = Callable[[Text, Call], Value]
# Methods that work as well on a stand-in for a secret.
_SECRET_KEEPING = frozenset(expand("{,l,r}strip format get_secret_value"))
_BACKSLASH = re.compile(r"""(["'])\\\\\1|chr\(92\)""")  # As it is written in code.


def text_method(text: Text, name: str, call: Call, written: ast.expr | None) -> Value:
    """Return the result of a method of a string, a path or an unknown object."""
    call.name = name
    if name in ("write", "write_text") and call.first.tainted:
        call.frame.written = call.first
    if name not in _SECRET_KEEPING:
        note_variable_use(call, text)
    if name in TEXT_METHODS:
        return TEXT_METHODS[name](text, call)
    is_adding = name in ("append", "extend", "add", "update")
    if is_adding and written and any(value.tainted for value in call.arguments.values()):
        change(call.frame, written, derived_from_all((text, *call.arguments.values())))
        return NONE
    result = call_unknown(call, name)
    if name in ("get", "pop") and result is UNKNOWN:
        return item(text, None, call.find(1))
    return derived(text) if result is UNKNOWN else result


def _stripped(text: Text, call: Call) -> Value:
    removed = constant_of(call.first) if call.arguments else None
    strips_spaces = not call.arguments and call.name.endswith("strip")
    if text.constant is not None and (removed or strips_spaces):
        return literal(getattr(text.constant, call.name)(*([removed] if removed else [])))
    if call.name not in ("strip", "lstrip") or not removed:
        return text
    sinks = ABSOLUTE_PATH if "/" in removed else 0
    return sanitized(text, sinks | OPTION if "-" in removed else sinks)


def _recased(text: Text, call: Call) -> Value:
    if text.constant is not None:
        return literal(getattr(text.constant, call.name)())
    return Text(derived(text, form=EQUIVALENT).parts, text.resolved)


def _replace(text: Text, call: Call) -> Value:
    if len(call.arguments) == 1 and 0 in call.arguments:
        return _move(text, call)
    old, new = constant_of(call.first), call.get(1)
    if text.constant is not None and old and text.constant.count(old) < 10:
        pieces = [literal(piece) for piece in text.constant.split(old)]
        return concatenate([value for piece in pieces for value in (new, piece)][1:])
    sinks, replacement = 0, constant_of(new)
    if old and replacement is not None and len(call.arguments) == 2:
        if old in "_-" and not replacement:  # As in `name.replace("_", "").isalnum()`.
            return derived(text, form=EQUIVALENT)
        sinks = _safe_after_replacing(old, replacement, call)
    if not new.tainted:
        return derived(text, sinks)
    return union_pair(derived(text, sinks), derived(new, UNQUOTED))  # It may land inside quotes.


def _safe_after_replacing(old: str, new: str, call: Call) -> int:
    if (old, new) == ("]", "]]"):  # Inside T-SQL's `[name]`.
        return SQL
    if old not in ("'", '"', "`"):
        return 0 if old in new else safe_without(old)
    if old == "`" and new in ("'", '"'):
        return 0
    if old not in new:
        return CLOSING_QUOTE | EVAL if new in ("'", '"') else CLOSING_QUOTE
    if new == f"\\{old}":
        # A backslash of the text's own would undo the escape.
        return CLOSING_QUOTE | EVAL if _BACKSLASH.search(call.frame.module.text) else 0
    if old == "'" and new in ("''", "'\\''", "'\"'\"'"):
        return CLOSING_QUOTE | EVAL | SHELL
    return CLOSING_QUOTE | EVAL if new == old * 2 else 0


def _format(text: Text, call: Call) -> Value:
    given = call.first if call.name != "format" and 0 in call.arguments else mapping(call.arguments)
    if call.name.endswith("substitute") or type(given) is not Container:
        return concatenate((text, derived(given, UNQUOTED)))
    return brace_format(
        text, given.entries, union([*call.unplaced.values(), *filter(None, [given.rest])])
    )


def _join(separator: Text, call: Call) -> Value:
    items = call.first
    is_long = type(items) is Container and len(items.entries) > 8  # Its order is not followed.
    if type(items) is not Container or items.keys or is_long:
        return derived_from_all((element_of(items), separator), UNQUOTED if is_long else 0)
    pieces = [*items.entries.values(), *([derived(items.rest)] if items.rest else [])]
    return concatenate([value for piece in pieces for value in (separator, piece)][1:])


def _split(text: Text, call: Call) -> Value:
    separator = constant_of(call.first) if call.arguments else None
    is_plain_split = call.name == "split" and len(call.arguments) < 2 and separator != ""
    if is_plain_split and text.constant is not None:
        return sequence(map(literal, text.constant.split(separator)))
    is_complete = call.name in ("split", "rsplit") and len(call.arguments) <= 1
    if is_complete and text.tainted and (separator == " " or not call.arguments):
        return split_command(text)
    return list_of(derived(text, safe_without(separator or "") if is_complete else 0))


def _only(characters: str) -> TextMethod:
    sinks = ALL_SINKS if characters.isdigit() else safe_with(characters)
    return lambda text, call: condition(facts_about(text, sinks), NO_FACTS)


def _relative_to(path: Text, call: Call) -> Value:
    call.frame.assume(guards.confined(path, call.first))  # It raises for a path outside.
    return derived(path, PATH if path.resolved else ABSOLUTE_PATH)


def _using(kind: Kind) -> TextMethod:
    def method(path: Text, call: Call) -> Value:
        if path is UNKNOWN and kind == Kind.STAT:
            return UNKNOWN
        return files.access(call, kind, path)

    return method


def _open(path: Text, call: Call) -> Value:
    mode = call.find(0, "mode")
    if mode is not None and len(constant_of(mode) or "long") > 3:
        return UNKNOWN  # That is no mode, so this is no path: an archive, perhaps.
    return files.access(call, files.mode_kind(mode), path)


def _move(path: Text, call: Call) -> Value:
    if list(call.arguments) == [0] and type(call.first) is not Container:
        files.access(call, Kind.WRITE, path)
        files.access(call, Kind.WRITE, call.first)
    return derived(path)


def _glob(folder: Text, call: Call) -> Value:
    return files.listing(
        call,
        join_path((folder, sanitized(call.first, ABSOLUTE_PATH))) if call.arguments else folder,
    )


def _sibling(path: Text, call: Call) -> Value:
    """`with_name` and its like refuse a separator, so the new name stays beside the old."""
    return concatenate((derived(path) if path.constant else path, derived(call.first, PATH)))


def _starts_with(text: Text, call: Call) -> Value:
    return guards.starts_with(text, call.first) if text.tainted else UNDECIDED


def _join_path(path: Text, call: Call) -> Value:
    return join_path((path, *call.positional, *call.unplaced.values()))


TEXT_METHODS: dict[str, TextMethod] = table(
    ("{,l,r}strip remove{prefix,suffix}", _stripped),
    ("lower upper casefold title capitalize", _recased),
    ("encode decode expanduser as_posix absolute copy", lambda text, call: text),
    ("get_secret_value geturl result", lambda text, call: text),
    ("count find rfind index total_seconds hexdigest", lambda text, call: UNKNOWN),
    ("strftime isoformat", lambda text, call: UNKNOWN),
    ("replace", _replace),
    ("format format_map {,safe_}substitute", _format),
    ("join", _join),
    ("{,r}split splitlines {,r}partition", _split),
    ("startswith", _starts_with),
    ("endswith", lambda text, call: guards.ends_with(text, call.first)),
    ("is{digit,decimal,numeric}", _only(string.digits)),
    ("is{alnum,alpha,identifier}", _only(f"{string.ascii_letters}_")),
    ("issubset", lambda text, call: guards.all_within(text, call.first)),
    ("resolve", lambda path, call: resolve(sanitized(path, OPTION))),
    ("joinpath", _join_path),
    ("with_{name,stem,suffix}", _sibling),
    ("as_uri", lambda path, call: concatenate((literal("file://"), sanitized(path, URL)))),
    ("is_relative_to", lambda path, call: condition(guards.confined(path, call.first), NO_FACTS)),
    ("relative_to", _relative_to),
    ("is_absolute", lambda path, call: files.is_absolute(path)),
    ("read_{text,bytes}", _using(Kind.READ)),
    ("write_{text,bytes} unlink mkdir rmdir touch chmod", _using(Kind.WRITE)),
    ("exists is_{file,dir} stat", _using(Kind.STAT)),
    ("open", _open),
    ("cursor", lambda connection, call: Library(f"{ANY_DATABASE}.cursor()")),
    ("rename {sym,hard}link_to", _move),
    ("iterdir {,r}glob", _glob),
)


def container_method(
    container: Container, name: str, call: Call, written: ast.expr | None
) -> Value:
    """Return the result of a method of a list, set or dictionary."""
    given = call.first
    result: Value = NONE
    if name in ("append", "add", "appendleft", "put"):
        changed = extended_command(container, sequence([given]), call.frame.last_word)
        call.frame.last_word = given
    elif name in ("extend", "update"):
        more = given if call.positional else mapping(call.keywords)
        changed = extended_command(container, more, NONE)
    elif name == "insert":
        is_first = getattr(call.written.get(0), "value", None) == 0
        items = [call.get(1), *container.entries.values()]
        anywhere = with_item(container, UNKNOWN, call.get(1))
        changed = sequence(items, container.rest) if is_first else anywhere
    elif name == "setdefault":
        result = item(container, constant_of(given), call.get(1))
        changed = with_item(container, given, result)
    else:
        return _read_container(container, name, call)
    if written is not None:
        change(call.frame, written, changed)
    return result


def _read_container(container: Container, name: str, call: Call) -> Value:
    given = call.first
    if name in ("get", "pop") and container.keys:
        found = item(container, constant_of(given), call.find(1, "default") or NONE)
        # Other code may add to a dictionary, so what it lacks rules out no branch.
        return union_pair(found, UNKNOWN) if found is NONE else found
    if name == "issubset":
        return guards.all_within(container, given)
    if name == "issuperset":
        return guards.all_within(given, container)
    if name == "items":
        return list_of(sequence([keys_of(container), union(contents(container))]))
    if name in ("keys", "values"):
        return list_of(keys_of(container) if name == "keys" else union(contents(container)))
    if name in ("pop", "popleft"):
        return element_of(container)
    if name == "union":
        return extended(container, given)
    return container if name in ("copy", "difference") else call_unknown(call)
