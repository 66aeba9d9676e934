"""A tool's header as a libcst tree: its decorators, signature and docstring.

libcst takes about nine times as long for whole files as the rest of a run does. So a body is
parsed only for a rule that asks for it, and positions are worked out only for a finding.
"""

from __future__ import annotations

import ast
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.positions import first_line
from toolpen_lint.project.scopes import Class, Definition
from toolpen_lint.tools.definition import ToolDefinition

MAX_DEPTH = 100  # libcst's parser overflows the native stack on what is nested much deeper.
_CLASS_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.Expr)
# In an editor, most headers are the same from one keystroke to the next.
_parse = lru_cache(maxsize=256)(cst.parse_module)


class Extent(Enum):
    """How much of a definition is parsed."""

    OPENING = auto()
    """Its signature and docstring, which are all that the built-in rules visit."""
    ATTRIBUTES = auto()
    """Its decorators too, and a class's attributes."""
    BODY = auto()


class HeaderError(Exception):
    """libcst cannot parse a header. The arguments are the reason and the line."""


class Header:
    """One function or class. A class keeps its attributes, and has `pass` for each method.

    A function has its docstring for a body, or else `pass`.
    """

    def __init__(self, definition: Definition, extent: Extent) -> None:
        self.definition = definition
        node = definition.node
        self.kept = _kept_statements(definition, extent)
        """The statements of the body that the tree holds."""
        if _is_too_deep(node, self.kept):
            raise HeaderError(f"`{node.name}` is nested past the limit of {MAX_DEPTH}", node.lineno)
        # An indented definition is parsed inside a block, so that its text stays as it is.
        opening = ["if True:"] if node.col_offset else []
        first = node.lineno if extent is Extent.OPENING else _start(node, definition.module.lines)
        self._line_offset = first - 1 - len(opening)
        lines = [*opening, *_header_lines(definition, first, self.kept, extent), ""]
        try:
            tree = _parse("\n".join(lines))
        except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
            reason = str(error).splitlines()[0]
            raise HeaderError(
                f"libcst cannot parse `{node.name}` ({reason})", node.lineno
            ) from None
        self.wrapper = MetadataWrapper(tree, unsafe_skip_copy=True)
        root: object = tree.body[0]
        if isinstance(root, cst.If):
            root = root.body.body[0]
        assert isinstance(root, cst.FunctionDef | cst.ClassDef)
        self.root = root

    @cached_property
    def originals(self) -> dict[cst.CSTNode, ast.AST]:
        """The `ast` node for the definition itself, and for each of its parameters or fields."""
        root, node = self.root, self.definition.node
        found: dict[cst.CSTNode, ast.AST] = {root: node}
        if isinstance(root, cst.FunctionDef) and not isinstance(node, ast.ClassDef):
            ours = root.params
            listed = [*ours.posonly_params, *ours.params, ours.star_arg, *ours.kwonly_params]
            parameters = [
                each for each in (*listed, ours.star_kwarg) if isinstance(each, cst.Param)
            ]
            found |= zip(parameters, all_parameters(node.args), strict=True)
        else:
            fields = [each for each in self.kept if isinstance(each, ast.AnnAssign)]
            found |= zip(_annotated_assignments(root.body), fields, strict=True)
        return found

    def place(self, node: cst.CSTNode) -> Place:
        """Return where a node of this tree is in its file."""
        module = self.definition.module
        original = self.originals.get(node)
        if original is not None:
            return module.place(getattr(original, "target", original))
        if isinstance(node, cst.Annotation):
            node = node.annotation
        found = self.wrapper.resolve(PositionProvider).get(node)
        if found is None:
            raise ValueError("report() takes a node that was visited, not a changed copy of one")
        start, end, offset = found.start, found.end, self._line_offset
        return module.span(start.line + offset, start.column + 1, end.line + offset, end.column + 1)


@memoized
def _header(definition: Definition, extent: Extent) -> Header:
    return Header(definition, extent)


def headers_of(tool: ToolDefinition, extent: Extent) -> list[Header]:
    """Return a tool's own header, then those of the method that it runs and of its schema."""
    extents: dict[Definition, Extent] = {tool.definition: extent}
    if tool.function:
        extents[tool.function] = extent
    schema = tool.documentation.schema_class
    for base in schema.lineage if schema else ():
        if isinstance(base, Class):
            extents[base] = Extent.ATTRIBUTES if extent is Extent.OPENING else extent
    return [_header(*pair) for pair in extents.items()]


def _kept_statements(definition: Definition, extent: Extent) -> list[ast.stmt]:
    body = definition.node.body
    opening = body[0]
    before_opening = definition.module.lines[opening.lineno - 1].encode()[: opening.col_offset]
    if extent is Extent.BODY or before_opening.strip():  # As in `def tide(): ...`
        return body
    if isinstance(definition, Class) and extent is Extent.ATTRIBUTES:
        # Statements that share a line are kept or dropped together.
        lines = {each.lineno for each in body if isinstance(each, _CLASS_STATEMENTS)}
        lines |= {each.end_lineno or 0 for each in body if isinstance(each, _CLASS_STATEMENTS)}
        return [each for each in body if each.lineno in lines or each.end_lineno in lines]
    if not isinstance(opening, ast.Expr):
        return []
    kept: list[ast.stmt] = [opening]
    for statement in body[1:]:
        if statement.lineno != kept[-1].end_lineno:
            break
        kept.append(statement)
    return kept


def _header_lines(
    definition: Definition, first: int, kept: list[ast.stmt], extent: Extent
) -> list[str]:
    """Return the header's text. Each line keeps its distance from the `first`."""
    node, module = definition.node, definition.module
    notebook = module.source.notebook
    source = notebook.python.split("\n") if notebook else module.lines
    has_all = isinstance(definition, Class) and extent is Extent.ATTRIBUTES
    body = node.body if has_all else kept or node.body[:1]
    lines = source[first - 1 : body[-1].end_lineno]
    for statement in set(body) - set(kept):
        start, end = _start(statement, source) - first, (statement.end_lineno or 0) - first + 1
        margin = source[node.body[0].lineno - 1][: node.body[0].col_offset]
        lines[start:end] = [f"{margin}pass", *[""] * (end - start - 1)]
    return lines


def _start(statement: ast.stmt, lines: list[str]) -> int:
    line = first_line(statement)
    while getattr(statement, "decorator_list", None) and "@" not in lines[line - 1]:  # After `@(`.
        line -= 1
    return line


def _is_too_deep(definition: ast.stmt, kept: list[ast.stmt]) -> bool:
    heading = [each for each in ast.iter_child_nodes(definition) if not isinstance(each, ast.stmt)]
    level: list[ast.AST] = [*heading, *kept]
    for left in range(MAX_DEPTH, 0, -1):
        deep = (node for node in level if _may_nest(node, left))
        level = [child for node in deep for child in ast.iter_child_nodes(node)]
        if not level:
            return False
    return True


def _may_nest(node: Any, depth: int) -> bool:
    """Return whether a node is long enough to be nested so deep: each level takes a character."""
    if not hasattr(node, "lineno") or node.lineno != node.end_lineno:
        return True
    return bool(node.end_col_offset - node.col_offset >= depth)


def _annotated_assignments(body: cst.BaseSuite) -> list[cst.AnnAssign]:
    lines = body.body if isinstance(body, cst.IndentedBlock) else [body]
    simple = (
        each
        for each in lines
        if isinstance(each, cst.SimpleStatementLine | cst.SimpleStatementSuite)
    )
    return [each for line in simple for each in line.body if isinstance(each, cst.AnnAssign)]
