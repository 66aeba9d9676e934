"""Adding grants to a decorator or a class with libcst, in the layout that is already there."""

from __future__ import annotations

import json
from typing import Any

import libcst as cst

from toolpen_sdk.access.grants import Grants

Space = cst.BaseParenthesizableWhitespace
Entries = list[str] | dict[str, object]

_TIGHT = cst.SimpleWhitespace("")
_BRACKETS: dict[type, tuple[str, str]] = {
    cst.List: ("lbracket", "rbracket"),
    cst.Set: ("lbrace", "rbrace"),
    cst.Dict: ("lbrace", "rbrace"),
}


def add_to_decorator(function: cst.FunctionDef, index: int, grants: Grants) -> cst.FunctionDef:
    """Add grants to the keywords of a function's decorator."""
    decorator = function.decorators[index]
    call = decorator.decorator
    if not isinstance(call, cst.Call):
        call = cst.Call(call)
    for name, entries in _wanted(grants):
        present = next(
            (given for given in call.args if given.keyword and given.keyword.value == name), None
        )
        if present:
            call = call.with_deep_changes(present, value=_extended(present.value, entries))
        else:
            added = cst.Arg(_literal(entries), cst.Name(name), cst.AssignEqual(_TIGHT, _TIGHT))
            call = call.with_changes(args=_with_argument(call, added))
    decorators = list(function.decorators)
    decorators[index] = decorator.with_changes(decorator=call)
    return function.with_changes(decorators=decorators)


def add_to_class(cls: cst.ClassDef, grants: Grants) -> cst.ClassDef:
    """Add grants to a class's attributes. A new one goes just before the first method."""
    block = as_block(cls.body)
    body = list(block.body)
    for name, entries in _wanted(grants):
        places = [
            (index, small) for index, line in enumerate(body) for small in _assignments(line, name)
        ]
        if places:
            index, small = places[-1]
            assert small.value is not None
            body[index] = body[index].with_deep_changes(
                small, value=_extended(small.value, entries)
            )
        else:
            end = next(
                (i for i, line in enumerate(body) if not isinstance(line, cst.SimpleStatementLine)),
                len(body),
            )
            assignment = cst.Assign([cst.AssignTarget(cst.Name(name))], _literal(entries))
            body.insert(end, cst.SimpleStatementLine([assignment]))
    return cls.with_changes(body=block.with_changes(body=body))


def seal(
    name: str, places: object, definition: cst.FunctionDef | cst.ClassDef
) -> cst.FunctionDef | cst.ClassDef:
    """Seal one of the secrets in a literal `secrets` grant, and leave the others as they are."""
    if isinstance(definition, cst.ClassDef):
        lines = as_block(definition.body).body
        written = [each.value for line in lines for each in _assignments(line, "secrets")]
    else:
        calls = (each.decorator for each in definition.decorators)
        arguments = (each for call in calls for each in getattr(call, "args", ()))
        written = [
            each.value for each in arguments if getattr(each.keyword, "value", "") == "secrets"
        ]
    present: Any = written[-1]
    elements = []
    for element in present.elements:
        key = element.key if isinstance(element, cst.DictElement) else element.value
        value = element.value if isinstance(element, cst.DictElement) else _literal({})
        if _text(key) == name:
            value = _literal(places)
        elements.append(cst.DictElement(key, value, element.comma))
    table = present if isinstance(present, cst.Dict) else cst.Dict([])
    if isinstance(present, cst.List):
        opening = cst.LeftCurlyBrace(present.lbracket.whitespace_after)
        table = cst.Dict([], opening, cst.RightCurlyBrace(present.rbracket.whitespace_before))
    sealed = definition.deep_replace(present, table.with_changes(elements=elements))
    return cst.ensure_type(sealed, type(definition))


def as_block(body: cst.BaseSuite) -> cst.IndentedBlock:
    """Return a body with each statement on a line of its own, even if it stood after the colon."""
    if isinstance(body, cst.SimpleStatementSuite):
        statements = [
            small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for small in body.body
        ]
        return cst.IndentedBlock(
            [cst.SimpleStatementLine([s]) for s in statements], header=body.trailing_whitespace
        )
    return cst.ensure_type(body, cst.IndentedBlock)


def _wanted(grants: Grants) -> list[tuple[str, Entries]]:
    return [(name, entries) for name, entries in grants.to_json().items() if entries]


def _assignments(line: cst.BaseStatement, name: str) -> list[cst.Assign | cst.AnnAssign]:
    found = []
    statements = line.body if isinstance(line, cst.SimpleStatementLine) else ()
    for small in statements:
        if isinstance(small, cst.Assign | cst.AnnAssign) and small.value is not None:
            target = small.targets[0].target if isinstance(small, cst.Assign) else small.target
            if isinstance(target, cst.Name) and target.value == name:
                found.append(small)
    return found


def _literal(value: object) -> cst.BaseExpression:
    return cst.parse_expression(json.dumps(value, ensure_ascii=False))


def _text(node: cst.CSTNode) -> object:
    return node.evaluated_value if isinstance(node, cst.SimpleString) else None


def _extended(present: cst.BaseExpression, entries: Entries) -> cst.BaseExpression:
    """Add entries to a literal. Anything else, such as a constant, is unpacked into a new one."""
    if isinstance(present, cst.Dict) and isinstance(entries, list):
        entries = {name: {} for name in entries}  # Secrets, of which some are sealed.
    if isinstance(entries, dict):
        unpacked = cst.Dict([cst.StarredDictElement(present)])
        table = present if isinstance(present, cst.Dict) else unpacked
        for path, mode in entries.items():
            same = next(
                (
                    e
                    for e in table.elements
                    if isinstance(e, cst.DictElement) and _text(e.key) == path
                ),
                None,
            )
            if same is None:
                table = _with_element(table, cst.DictElement(_literal(path), _literal(mode)))
            elif mode == "rw":
                table = table.with_deep_changes(same, value=_literal(mode))
        return table
    listed: cst.List | cst.Tuple | cst.Set = cst.List([cst.StarredElement(present)])
    if isinstance(present, cst.List | cst.Tuple | cst.Set):
        listed = present
    for entry in entries:
        if entry not in [_text(element.value) for element in listed.elements]:
            listed = _with_element(listed, cst.Element(_literal(entry)))
    return listed


def _with_argument(call: cst.Call, added: cst.Arg) -> list[cst.Arg]:
    if not call.args:
        return [added]
    *earlier, last = call.args
    # The line break before `)` belongs to the last argument, or to its comma.
    if not isinstance(last.comma, cst.Comma):
        bare = last.with_changes(whitespace_after_arg=_TIGHT)
        return [*earlier, bare, added.with_changes(whitespace_after_arg=last.whitespace_after_arg)]
    comma, closing = _separator(call.whitespace_before_args, last.comma.whitespace_after)
    return [
        *earlier,
        last.with_changes(comma=comma),
        added.with_changes(comma=cst.Comma(whitespace_after=closing)),
    ]


def _with_element(literal: Any, added: cst.Element | cst.DictElement) -> Any:
    """Add an element to a list, tuple, set or dict."""
    if type(literal) in _BRACKETS:
        opening, closing = (getattr(literal, name) for name in _BRACKETS[type(literal)])
    else:
        opening, closing = (literal.lpar[-1], literal.rpar[0]) if literal.lpar else (None, None)
    has_trailing_comma = literal.elements and isinstance(literal.elements[-1].comma, cst.Comma)
    if opening is None or not has_trailing_comma:
        return literal.with_changes(elements=[*literal.elements, added])
    comma, space = _separator(opening.whitespace_after, closing.whitespace_before)
    if isinstance(space, cst.ParenthesizedWhitespace):
        literal, added = (
            literal.with_deep_changes(closing, whitespace_before=space),
            added.with_changes(comma=cst.Comma()),
        )
    *earlier, last = literal.elements
    return literal.with_changes(elements=[*earlier, last.with_changes(comma=comma), added])


def _separator(opening: Space, closing: Space) -> tuple[cst.Comma, Space]:
    """Return the comma before a new last item, and the space after it. Comments stay in place."""
    line_break = cst.ParenthesizedWhitespace
    if not isinstance(opening, line_break) or not isinstance(closing, line_break):
        return cst.Comma(whitespace_after=cst.SimpleWhitespace(" ")), closing
    new_line = opening.with_changes(first_line=closing.first_line, empty_lines=[])
    return cst.Comma(whitespace_after=new_line), closing.with_changes(
        first_line=cst.TrailingWhitespace()
    )
