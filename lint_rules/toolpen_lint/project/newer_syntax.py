"""Parsing code that is written for a later Python than the one running.

Each newer form is overwritten with an older one of the same width, so every position stays right.
An f-string field that the old grammar cannot hold is parsed by itself and put back in the tree.
Nothing is ever written to disk from this text. libcst could parse these files too, but its parser
can overflow the native stack on deeply nested input.
"""

from __future__ import annotations

import ast
import re

from toolpen_lint.project.lexing import Token, comments_and_strings

_GENERIC = re.compile(r"(?:\b(?:def|class)|(?P<alias>^[ \t]*type))[ \t]+\w+[ \t]*\[", re.MULTILINE)
_ALIAS = re.compile(r"^[ \t]*(?P<head>type[ \t]+(?P<name>\w+))(?=[ \t\\\n]*=)", re.MULTILINE)
_BARE_EXCEPTIONS = re.compile(
    r"^[ \t]*except\*?[ \t](?P<names>[\w. \t]+(?:,[\w. \t]*)+):", re.MULTILINE
)
_LAZY_IMPORT = re.compile(r"^[ \t]*(?P<head>lazy[ \t]+(?P<name>import|from))\b", re.MULTILINE)
_UNPACKING = re.compile(r"[\[({]\s*(?P<star>\*\*?)(?=[\w.]+\s+for\b)")
_BRACKET = re.compile(r"[][]")
_ECHO = re.compile(r"=\s*(?:#[^\n]*\n\s*)*\Z")  # As in f"{value = }".
_FIELD = "_f_"


def parse_newer(text: str) -> ast.Module:
    """Parse syntax up to Python 3.15. Raise SyntaxError for what no version accepts."""
    rewritten, fields = _rewrite(text)
    tree = ast.parse(rewritten)
    for node in list(ast.walk(tree)) if fields else ():
        if isinstance(node, ast.FormattedValue) and getattr(node.value, "id", None) in fields:
            node.value = fields[getattr(node.value, "id", "")]
    return tree


def _rewrite(text: str) -> tuple[str, dict[str, ast.expr]]:
    tokens = list(comments_and_strings(text))
    characters, code = list(text), list(text)
    for token in tokens:
        code[token.start : token.end] = re.sub(r"[^\n]", " ", text[token.start : token.end])
    _rewrite_statements("".join(code), characters)
    fields: dict[str, ast.expr] = {}
    line, counted = 1, 0
    for token in tokens:
        if token.prefix and characters[token.start] == text[token.start]:
            line += text.count("\n", counted, token.start)
            counted = token.start
            _rewrite_string(text, token, line, characters, fields)
    return "".join(characters), fields


def _rewrite_statements(code: str, characters: list[str]) -> None:
    for match in _GENERIC.finditer(code):
        depth = 0
        for bracket in _BRACKET.finditer(code, match.end() - 1):
            depth += 1 if bracket[0] == "[" else -1
            if not depth:
                for index in range(match.end() - 1, bracket.end()):
                    characters[index] = "\\\n" if code[index] == "\n" else " "
                if match["alias"]:
                    code = code[: match.end() - 1].ljust(bracket.end()) + code[bracket.end() :]
                break
        else:
            break
    for match in (*_ALIAS.finditer(code), *_LAZY_IMPORT.finditer(code)):
        characters[match.start("head") : match.end("head")] = match["name"].ljust(
            len(match["head"])
        )
    for match in _BARE_EXCEPTIONS.finditer(code):
        if " as " not in match["names"]:
            characters[match.start("names") - 1], characters[match.end("names")] = "(", "):"
    for match in _UNPACKING.finditer(code):
        characters[slice(*match.span("star"))] = " " if match["star"] == "*" else "0:"


def _rewrite_string(
    text: str, token: Token, line: int, characters: list[str], fields: dict[str, ast.expr]
) -> None:
    characters[token.start - len(token.prefix) : token.start] = token.prefix.lower().replace(
        "t", "f"
    )
    for start, end in token.fields:
        expression = text[start:end]
        if re.search(r"""["'\\#\n]""", expression):
            name = f"{_FIELD}{len(fields)}"
            column = len(text[text.rfind("\n", 0, start) + 1 : start].encode())
            field_line = line + text.count("\n", token.start, start)
            fields[name] = _parse_field(expression, field_line, column)
            width = 0 if "\n" in expression else len(expression)
            characters[start:end] = [name.ljust(width), *[""] * (end - start - 1)]
            # A string in single quotes cannot hold the field's line breaks, so they follow it.
            characters[token.end - 1] += "\\\n" * expression.count("\n")
    if characters[token.end - 1].endswith("\n"):
        characters[token.end - 1] += '""'.rjust(token.end - text.rfind("\n", 0, token.end) - 1)


def _parse_field(expression: str, line: int, column: int) -> ast.expr:
    try:
        (statement,) = parse_newer(f"({_ECHO.sub('', expression)}\n)").body
    except SyntaxError as error:
        position = ("", line + (error.lineno or 1) - 1, column + 1, "")
        raise SyntaxError(f"f-string: {error.msg}", position) from None
    assert isinstance(statement, ast.Expr)
    for node in ast.walk(statement):
        for line_key, column_key in (("lineno", "col_offset"), ("end_lineno", "end_col_offset")):
            if getattr(node, line_key, None) == 1:
                setattr(node, column_key, getattr(node, column_key) + column - 1)
    return ast.increment_lineno(statement.value, line - 1)
