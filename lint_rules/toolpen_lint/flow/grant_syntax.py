"""Adding grants to a decorator or a class with libcst, in the layout that is already there."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TypeVar

import libcst as cst

from toolpen_sdk.grants import GRANT_NAMES, Grants

Item = TypeVar("Item", cst.Arg, cst.BaseElement, cst.BaseDictElement)
Entries = list[str] | dict[str, str]


def add_to_decorator(function: cst.FunctionDef, index: int, grants: Grants) -> cst.FunctionDef:
    """Add grants to the keywords of a function's decorator."""
    decorator = function.decorators[index]
    call = decorator.decorator if isinstance(decorator.decorator, cst.Call) else cst.Call(decorator.decorator)
    for name, entries in _wanted(grants):
        present = next(
            (argument for argument in call.args if argument.keyword and argument.keyword.value == name), None
        )
        if present:
            call = call.with_deep_changes(present, value=_extended(present.value, entries))
        else:
            tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
            added = cst.Arg(_literal(entries), cst.Name(name), tight)
            call = call.with_changes(args=_appended(call.args, added, call.whitespace_before_args))
    decorators = list(function.decorators)
    decorators[index] = decorator.with_changes(decorator=call)
    return function.with_changes(decorators=decorators)


def add_to_class(cls: cst.ClassDef, grants: Grants) -> cst.ClassDef:
    """Add grants to a class's attributes. A new one goes after the last attribute before the first method."""
    if isinstance(cls.body, cst.SimpleStatementSuite):
        lines = [
            cst.SimpleStatementLine([small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)])
            for small in cls.body.body
        ]
        cls = cls.with_changes(body=cst.IndentedBlock(lines, header=cls.body.trailing_whitespace))
    body = list(cst.ensure_type(cls.body, cst.IndentedBlock).body)
    for name, entries in _wanted(grants):
        places = [(index, small) for index, line in enumerate(body) for small in _assignments(line, name)]
        if places:
            index, small = places[-1]
            assert small.value is not None
            body[index] = body[index].with_deep_changes(small, value=_extended(small.value, entries))
        else:
            end = next((i for i, line in enumerate(body) if not isinstance(line, cst.SimpleStatementLine)), len(body))
            assignment = cst.Assign([cst.AssignTarget(cst.Name(name))], _literal(entries))
            body.insert(end, cst.SimpleStatementLine([assignment]))
    return cls.with_deep_changes(cls.body, body=body)


def _wanted(grants: Grants) -> list[tuple[str, Entries]]:
    listed = grants.to_json()
    return [(name, listed[name]) for name in GRANT_NAMES if listed[name]]


def _assignments(line: cst.BaseStatement, name: str) -> list[cst.Assign | cst.AnnAssign]:
    found = []
    for small in line.body if isinstance(line, cst.SimpleStatementLine) else ():
        if isinstance(small, cst.Assign | cst.AnnAssign) and small.value is not None:
            target = small.targets[0].target if isinstance(small, cst.Assign) else small.target
            if isinstance(target, cst.Name) and target.value == name:
                found.append(small)
    return found


def _literal(value: object) -> cst.BaseExpression:
    return cst.parse_expression(json.dumps(value, ensure_ascii=not str(value).isprintable()))


def _text(node: cst.CSTNode) -> object:
    return node.evaluated_value if isinstance(node, cst.SimpleString) else None


def _extended(present: cst.BaseExpression, entries: Entries) -> cst.BaseExpression:
    """Add entries to a literal. Anything else, such as a shared constant, is unpacked into a new one."""
    if isinstance(entries, dict):
        return _extended_mapping(present, entries)
    if not isinstance(present, cst.List | cst.Tuple | cst.Set):
        is_simple = isinstance(present, cst.Name | cst.Attribute) or present.lpar
        wrapped = present if is_simple else present.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        present = cst.List([cst.StarredElement(wrapped)])
    opening = getattr(present, "lbracket", None) or getattr(present, "lbrace", None) or next(iter(present.lpar), None)
    elements = present.elements
    for entry in entries:
        if entry not in [_text(element.value) for element in elements]:
            elements = _appended(elements, cst.Element(_literal(entry)), opening and opening.whitespace_after)
    return present.with_changes(elements=elements)


def _extended_mapping(present: cst.BaseExpression, entries: dict[str, str]) -> cst.Dict:
    table = present if isinstance(present, cst.Dict) else cst.Dict([cst.StarredDictElement(present)])
    for path, mode in entries.items():
        same = next((e for e in table.elements if isinstance(e, cst.DictElement) and _text(e.key) == path), None)
        if same is None:
            added = cst.DictElement(_literal(path), _literal(mode))
            table = table.with_changes(elements=_appended(table.elements, added, table.lbrace.whitespace_after))
        elif mode == "rw":
            table = table.with_deep_changes(same, value=_literal(mode))
    return table


def _appended(items: Sequence[Item], added: Item, opening: cst.BaseParenthesizableWhitespace | None) -> list[Item]:
    """Add an item at the end: on a line of its own if the others each have one, and leaving comments where they are."""
    if not items:
        return [added]
    *earlier, last = items
    comma = last.comma
    if not isinstance(comma, cst.Comma):
        if isinstance(last, cst.Arg) and isinstance(added, cst.Arg):  # The line break before `)` belongs to it.
            bare = last.with_changes(whitespace_after_arg=cst.SimpleWhitespace(""))
            return [*earlier, bare, added.with_changes(whitespace_after_arg=last.whitespace_after_arg)]
        return [*items, added]
    if not isinstance(opening, cst.ParenthesizedWhitespace):
        return [*earlier, last.with_changes(comma=cst.MaybeSentinel.DEFAULT), added]
    new_line = cst.ParenthesizedWhitespace(indent=opening.indent, last_line=opening.last_line)
    closing = comma.whitespace_after
    if isinstance(closing, cst.ParenthesizedWhitespace):
        new_line = new_line.with_changes(first_line=closing.first_line)
        closing = closing.with_changes(first_line=cst.TrailingWhitespace())
    last = last.with_changes(comma=comma.with_changes(whitespace_after=new_line))
    return [*earlier, last, added.with_changes(comma=cst.Comma(whitespace_after=closing))]
