"""A quick test, from its text, that a function has no effect that a rule asks about.

Most of what tools call only formats and converts, and interpreting that would be most of the
linter's work. A wrong "no" only costs time, so every doubt is answered that way.
"""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from toolpen_lint.flow.domain.values import (
    Closure,
    Container,
    Instance,
    Library,
    Singleton,
    Text,
    Union,
    Value,
    options_of,
)
from toolpen_lint.flow.interpreter.receivers import files_defining
from toolpen_lint.flow.library import code, databases, file_formats, network, processes, queries
from toolpen_lint.flow.library.dispatch import EFFECTFUL_MODELS
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.environment import holds_secret
from toolpen_lint.project.scopes import Class, External, Function, Module, Scope, Variable

# With all that it calls. Sanitizers, and builders of paths and URLs, are mostly shorter.
MIN_SKIPPED_LINES = 25
_FUNCTIONS = frozenset({"open", "eval", "exec", "__import__", "globals"})
_CREDENTIAL_HEADERS = frozenset({"Authorization", "authorization", "Bearer", "Cookie"})
_METHODS = frozenset(
    {
        *expand(
            "{read,write}_{text,bytes} unlink mkdir rmdir touch chmod rename {sym,hard}link_to"
        ),
        *expand("iterdir glob rglob goto cursor"),
        *file_formats.DISTINCTIVE_METHODS,
        *processes.METHODS,
        *queries.DISTINCTIVE_METHODS,
    }
)
_PACKAGES = network.ONLINE_PACKAGES | databases.PACKAGES | queries.PACKAGES | file_formats.PACKAGES
_OWN_MEMBER = re.compile(r"\b(?:self|cls|super\(\))\.(\w+)([.(]| ?=(?!=))?")
_PAYLOADS = frozenset(expand("params payload body data json json_data json_body variables"))
_METHOD_CALL = re.compile(r"\.(?<!self\.)(?<!cls\.)(\w+)\([^)]")
_STATEMENTS = databases.EXECUTING | databases.QUERYING
# Each pattern starts with plain text, which is found many times sooner.
_REQUEST = re.compile(
    r"\.(?i:(?<=session\.)|(?<=client\.|driver\.)|(?<=http\.))"
    r"(?:get|post|put|patch|delete|head|request)\("
)
_ADDRESS = re.compile(r"\(\s*f?.https?:")
_NO_WORD = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))


def can_be_skipped(function: Closure, arguments: Iterable[Value]) -> bool:
    """Return whether a call only computes, and is long enough for skipping it to matter."""
    scope = function.scope
    if scope.node is not function.node or not isinstance(scope.parent, Module):
        return False
    return _pure_lines(scope) >= MIN_SKIPPED_LINES and all(map(_is_data, arguments))


def is_irrelevant(function: Closure, arguments: list[Value]) -> bool:
    """Return whether a long function or method only computes, and is given nothing of interest."""
    scope, node = function.scope, function.node
    if scope.node is not node or not isinstance(scope, Function) or function.captured:
        return False
    if (node.end_lineno or 0) - node.lineno < MIN_SKIPPED_LINES or scope.node.name == "__init__":
        return False
    given = arguments[1:] if scope.owner and not scope.is_decorated("staticmethod") else arguments
    if any(value.tainted for value in arguments) or any(map(holds_secret, given)):
        return False
    # With no taint at stake, what a library returned is plain data too.
    own = (each for value in given for each in options_of(value) if type(each) is not Library)
    return _pure_lines(scope) > 0 and all(map(_is_data, own))


def only_passes_on(function: Closure, parameter: str) -> bool:
    """Return whether a parameter is a payload that a function never looks into."""
    if parameter not in _PAYLOADS or not isinstance(function.scope, Function):
        return False
    key, memo = (only_passes_on, parameter), function.scope.memo
    if key not in memo:
        looking = rf"\b{parameter}(\[|\.\w)|(\bin |\*){parameter}\b"
        memo[key] = re.search(looking, _code_of(function.scope.module, function.scope.node)) is None
    return bool(memo[key])


def _is_data(value: Value) -> bool:
    if type(value) is Container:
        return all(map(_is_data, value.entries.values())) and (
            value.rest is None or _is_data(value.rest)
        )
    if type(value) is Instance:
        return _pure_lines(value.of) > 0 and all(map(_is_data, value.fields.values()))
    if type(value) is Union:
        return all(map(_is_data, value.options))
    return type(value) in (Text, Singleton)


def _pure_lines(start: Scope) -> int:
    """Return the lines of a function and all that it names, or 0 if any may have an effect."""
    if _pure_lines not in start.memo:
        start.memo[_pure_lines] = _count(start)
    lines: int = start.memo[_pure_lines]
    return lines


def _count(start: Scope) -> int:
    methods = _methods_reached(start) if isinstance(start, Function) and start.owner else [start]
    if not methods:
        return 0
    pending: list[tuple[Module, ast.AST]] = [(each.module, each.node) for each in methods]
    seen, count = {node for _, node in pending}, 0
    for module, node in pending:
        key = _pure_lines, node
        if key not in module.memo:
            found = list(_named_by(module, node))
            module.memo[key] = None if None in found else found
        if module.memo[key] is None:
            return 0
        count += getattr(node, "end_lineno", 0) - getattr(node, "lineno", 0) + 1
        for other in module.memo[key]:
            if other[1] not in seen:
                seen.add(other[1])
                pending.append(other)
    return count


def _methods_reached(start: Function) -> Sequence[Scope]:
    """Return a method and those of its class that it names, or none if it uses another object."""
    found = [start]
    for method in found:
        for name, use in _OWN_MEMBER.findall(method.text):
            member = start.owner and start.owner.member(name)
            if isinstance(member, Function):
                found += [member] * (member not in found)
            elif use:
                return []
    return found


def _named_by(module: Module, node: ast.AST) -> Iterator[tuple[Module, ast.AST] | None]:
    """Return the project's code that some code names, or None for a sign that it may act."""
    text = _code_of(module, node)
    words = set(text.translate(_NO_WORD).split() if text.isascii() else re.findall(r"\w+", text))
    if _shows_effect(text, words):
        yield None
        return
    is_method = isinstance(node, ast.ClassDef)
    called = () if is_method else set(_METHOD_CALL.findall(text))
    if "*" in module.bindings or any(files_defining(module, name) for name in called):
        yield None
    for word in sorted(words & module.bindings.keys()):
        symbol = module.own(word)
        if isinstance(symbol, External):
            if _may_have_effect(symbol.qualified, words):
                yield None
        elif isinstance(symbol, Function):
            yield symbol.module, symbol.node
        elif isinstance(symbol, Variable):
            yield from (
                (symbol.scope.module, binding.node)
                for binding in symbol.scope.bindings[symbol.name]
            )
        elif isinstance(symbol, Class):
            yield from (
                (base.module, base.node) for base in symbol.lineage if isinstance(base, Class)
            )
        else:
            yield None


def _shows_effect(text: str, words: set[str]) -> bool:
    return (
        not words.isdisjoint(_CREDENTIAL_HEADERS)
        or any(f"{word}(" in text for word in words & _FUNCTIONS)
        or any(f".{word}(" in text for word in words & _METHODS)
        or any(text.count(f".{word}(") > text.count(f".{word}()") for word in words & _STATEMENTS)
        or (
            not words.isdisjoint(("getattr", "vars", "__dict__", "modules"))
            and not words.isdisjoint(code.POWERFUL)
        )
        or (
            "import" in words
            and re.search(r"[\n:;]\s*(from \S+ )?import ", f"\n{text}") is not None
        )
        or (
            not words.isdisjoint(network.VERBS)
            and bool(_REQUEST.search(text) or _ADDRESS.search(text))
        )
    )


def _code_of(module: Module, node: ast.AST) -> str:
    """Return the lines of a statement, less a function's docstring."""
    first, last = getattr(node, "lineno", 1) - 1, getattr(node, "end_lineno", 0)
    opening = next(iter(getattr(node, "body", ())), None)
    if (
        isinstance(opening, ast.Expr)
        and isinstance(opening.value, ast.Constant)
        and opening.lineno > first + 1
    ):
        return "\n".join(
            module.lines[first : opening.lineno - 1] + module.lines[opening.end_lineno : last]
        )
    return "\n".join(module.lines[first:last])


def _may_have_effect(qualified: str, words: set[str]) -> bool:
    package = qualified.partition(".")[0]
    if package in _PACKAGES or qualified.endswith(("environ", "getenv")):
        return True
    mentioned = words | set(qualified.split("."))
    return any(parts <= mentioned for parts in _effectful_names().get(package, ()))


@cache
def _effectful_names() -> dict[str, list[frozenset[str]]]:
    """Return, for each package, the words that lead to each of its modelled functions."""
    names: dict[str, list[frozenset[str]]] = {}
    for name in EFFECTFUL_MODELS:
        words = name.partition("()")[0].split(".")
        names.setdefault(words[0], []).append(frozenset(words))
    return names
