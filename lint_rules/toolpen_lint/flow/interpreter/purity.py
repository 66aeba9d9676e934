"""A quick test, from its text, that a function has no effect that a rule asks about.

Most of what tools call only formats and converts, and interpreting that would be most of the
linter's work. A wrong "no" only costs time, so every doubt is answered that way.
"""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Sequence
from functools import cache

from toolpen_lint.flow.interpreter.receivers import methods_named
from toolpen_lint.flow.library import code, databases, file_formats, network, processes, queries
from toolpen_lint.flow.library.dispatch import EFFECTFUL_MODELS
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.names import changes_to
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import (
    Class,
    Definition,
    External,
    Function,
    Module,
    Scope,
    Variable,
)

_FUNCTIONS = frozenset({"open", "eval", "exec", "__import__", "globals"})
_BUILT_IN_CALL = re.compile(
    r"open\(|(?:(?<![\w.])(?<!def )|builtins\.)(?:eval|exec|__import__|globals)\("
)
# What a caller may hand on to a request or a process: a secret, a credential or `shell=True`.
_SETTINGS = frozenset(
    expand("environ getenv {A,a}uthorization Bearer Cookie Key api{_k,k,K}ey shell")
)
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
_INERT_NAME = re.compile(r"\.utils\.|(?:Error|Exception|\.[A-Z_]+)$")
_PACKAGES = databases.PACKAGES | queries.PACKAGES | file_formats.PACKAGES
_PACKAGES -= file_formats.DOCUMENT_PACKAGES
_OWN_MEMBER = re.compile(r"\.(?:(?<=self\.)|(?<=cls\.)|(?<=super\(\)\.))(\w+)([.(]| ?=(?!=))?")
_METHOD_CALL = re.compile(r"\.(?<!self\.)(?<!cls\.)(\w+)\([^)]")
_STATEMENTS = databases.EXECUTING | databases.QUERYING
_THREADS = frozenset({"to_thread", "run_in_executor"})  # They call a method that they are given.
_LOOKUPS = frozenset({"getattr", "vars", "__dict__", "modules"})
_ABSTRACT = frozenset({"abstractmethod", "Protocol"})  # Other classes may act in its name.
_SIGNS = {"import", *network.VERBS, *_SETTINGS, *_LOOKUPS, *_FUNCTIONS, *_METHODS, *_STATEMENTS}
_SIGNS |= _ABSTRACT
_IMPORT = re.compile(r"[\n:;]\s*(?:from \S+ )?import ")
_VERB = r"(?:get|post|put|patch|delete|head|options|request)\("
# On what is named like a client, or with a URL.
_REQUEST = re.compile(
    rf"\.(?={_VERB})(?:(?i:(?<=session\.)|(?<=client\.|driver\.)|(?<=http\.))|\w+\(\s*f?.https?:)"
)
_Code = tuple[Module, ast.AST]
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_NO_WORD = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


@memoized
def modules_named(skipped: Scope) -> set[Module]:
    """Return the modules that hold a skipped function and all that it names."""
    return {module for module, _ in _pure_code(skipped)}


@memoized
def members_named(method: Function) -> set[str]:
    """Return the members of `self` that a method names, or that those name in turn."""
    texts = (each.text for each in _methods_reached(method) if isinstance(each, Definition))
    return {name for text in texts for name, _ in _OWN_MEMBER.findall(text)}


@memoized
def pure_lines(start: Scope) -> int:
    """Return the length of some code with all that it names, or 0 if any of it may act."""
    nodes = (node for _, node in _pure_code(start))
    return sum(getattr(node, "end_lineno", 0) - getattr(node, "lineno", 0) + 1 for node in nodes)


@memoized
def _pure_code(start: Scope) -> list[_Code]:
    """Return a function and all that it names, or nothing if any of it may have an effect."""
    methods = _methods_reached(start) if isinstance(start, Function) and start.owner else [start]
    pending: list[_Code] = [(each.module, each.node) for each in methods]
    seen = {node for _, node in pending}
    for module, node in pending:
        named = _named_by(module, node)
        if named is None:
            return []
        for other in named:
            if other[1] not in seen:
                seen.add(other[1])
                pending.append(other)
    return pending


def _methods_reached(start: Function) -> Sequence[Scope]:
    """Return a method and those of its class that it names, or the class if it uses a field."""
    found = [start]
    for method in found:
        for name, use in _OWN_MEMBER.findall(method.text):
            member = start.owner and start.owner.member(name)
            if isinstance(member, Function):
                found += [member] * (member not in found)
            elif use:
                return [start.parent]
    return found


@memoized
def _named_by(module: Module, node: ast.AST) -> list[_Code] | None:
    """Return the project's code that some code names, or None at a sign that it may act."""
    text = code_of(module, node)
    words = set(text.encode(errors="replace").translate(_NO_WORD).decode().split())
    if "*" in module.bindings or (not words.isdisjoint(_SIGNS) and _shows_effect(text, words)):
        return None
    if "pandas" in module.imported_packages and not words.isdisjoint(code.METHODS):
        return None
    named: list[_Code] = []
    pending = [(word, module.own(word)) for word in sorted(words.intersection(module.bindings))]
    while pending:
        written, symbol = pending.pop()
        if isinstance(symbol, Module):
            names = [word for word in sorted(words) if f"{written}.{word}" in text]
            is_split = f"{written}\n" in text  # A chain of calls may go on in the next line.
            if not names or is_split or not words.isdisjoint(_LOOKUPS):
                return None  # Any of its functions may be called.
            members = ((f"{written}.{name}", symbol.member(name)) for name in names)
            pending += [(name, member) for name, member in members if member]
        elif isinstance(symbol, External):
            if may_have_effect(symbol.qualified, words):
                return None
        elif symbol is None:
            return None
        else:
            named += _code_behind(symbol)
    for name in dict.fromkeys(_METHOD_CALL.findall(text)):
        named += [(method.module, method.node) for method in methods_named(module, name)]
    return named


def _code_behind(symbol: Variable | Scope) -> list[_Code]:
    if isinstance(symbol, Variable):
        bindings = symbol.scope.bindings[symbol.name]
        sources = [*(binding.node for binding in bindings), *changes_to(symbol)]
        return [(symbol.scope.module, source) for source in sources]
    definitions = symbol.lineage if isinstance(symbol, Class) else [symbol]
    return [(each.module, each.node) for each in definitions if isinstance(each, Scope)]


def _shows_effect(text: str, words: set[str]) -> bool:
    if not words.isdisjoint(_SETTINGS) or not words.isdisjoint(_ABSTRACT):
        return True
    if "import" in words and _IMPORT.search(f"\n{text}"):
        return True
    if not words.isdisjoint(_LOOKUPS) and not words.isdisjoint(code.POWERFUL):
        return True
    if not words.isdisjoint(network.VERBS) and _REQUEST.search(text):
        return True
    return (
        (not words.isdisjoint(_FUNCTIONS) and _BUILT_IN_CALL.search(text) is not None)
        or any(f".{word}(" in text for word in words & _METHODS)
        or (not words.isdisjoint(_METHODS) and not words.isdisjoint(_THREADS))
        or any(text.count(f".{word}(") > text.count(f".{word}()") for word in words & _STATEMENTS)
    )


def code_of(module: Module, node: ast.AST) -> str:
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


def may_have_effect(qualified: str, words: set[str]) -> bool:
    """Return whether code with these words may act through a library's name."""
    package = qualified.partition(".")[0]
    if qualified.endswith(("environ", "getenv")):  # Under another name.
        return True
    if package in _PACKAGES and not _INERT_NAME.search(qualified):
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
