"""Reading an annotation into a type, through aliases, quotes and other modules."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Expression, External, Scope, Variable, last_name

_KINDS = {
    "str": "str LiteralString AnyStr Text",
    "int": "int",
    "float": "float",
    "bool": "bool",
    "bytes": "bytes bytearray",
    "none": "NoneType",
    "list": "list List Sequence MutableSequence Iterable Collection deque Deque",
    "set": "set Set frozenset FrozenSet AbstractSet MutableSet",
    "tuple": "tuple Tuple",
    "dict": "dict Dict Mapping MutableMapping OrderedDict defaultdict DefaultDict Counter",
    "any": "Any object",
}
_KIND_BY_NAME = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_TYPING_PACKAGES = frozenset({"builtins", "typing", "typing_extensions", "collections", "types"})
_WRAPPERS = frozenset({"Annotated", "Required", "NotRequired", "ReadOnly", "Final", "ClassVar"})
_ENUMS = frozenset({"Enum", "StrEnum", "IntEnum", "Flag", "IntFlag"})
_MODELS = frozenset({"BaseModel", "RootModel", "TypedDict", "NamedTuple"})
_MAX_STEPS = 2_000


class Type(NamedTuple):
    """What an annotation means.

    `kind` is str, int, float, bool, bytes, none, list, set, tuple, dict, any, literal, union or
    ellipsis. The project's own class is enum, model (pydantic, dataclass, TypedDict) or class, and
    a library's is external. Anything else is unknown.
    """

    kind: str
    name: str = ""
    """The qualified name, such as "pathlib.Path"."""
    arguments: tuple[Type, ...] = ()
    values: tuple[Any, ...] = ()
    """Those of a Literal."""
    metadata: tuple[Expression, ...] = ()
    """What `Annotated` adds."""
    definition: Class | None = None

    @property
    def members(self) -> tuple[Type, ...]:
        """The alternatives of a union; for any other type, itself."""
        return self.arguments if self.kind == "union" else (self,)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def allows_none(self) -> bool:
        return any(member.kind == "none" or None in member.values for member in self.members)

    def plain_kinds(self) -> set[str] | None:
        """Return the kinds of JSON value that it takes, or None unless all are known."""
        kinds = {kind_of(value) for member in self.members for value in member.values}
        kinds |= {member.kind for member in self.members} - {"literal"}
        kinds = {"list" if kind in ("tuple", "set") else kind for kind in kinds}
        return kinds if kinds <= {"str", "int", "float", "bool", "list", "dict", "none"} else None


UNKNOWN_TYPE = Type("unknown")
NONE = Type("none")


def read_type(node: ast.expr | None, scope: Scope) -> Type:
    if node is None:
        return UNKNOWN_TYPE
    key = read_type, node.id if type(node) is ast.Name else node
    if key not in scope.memo:
        scope.memo[key] = _Reading().read(node, scope, ())
    type_: Type = scope.memo[key]
    return type_


def kind_of(value: object) -> str:
    """Return the kind of a constant."""
    return "none" if value is None else type(value).__name__


def unquote(node: ast.expr) -> ast.expr | None:
    """Return the expression inside a quoted annotation, or None if it holds none."""
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        return node
    try:
        return ast.parse(f"({node.value}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def subscript_items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


class _Reading:
    def __init__(self) -> None:
        self.steps = 0

    def read(self, node: ast.expr, scope: Scope, within: tuple[ast.AST, ...]) -> Type:
        self.steps += 1
        if self.steps > _MAX_STEPS or node in within:  # An alias may be recursive.
            return UNKNOWN_TYPE
        within = (*within, node)
        match node:
            case ast.Name():
                pass
            case ast.Constant(None):
                return NONE
            case ast.Constant(str()):
                inner = unquote(node)
                return self.read(inner, scope, within) if inner else UNKNOWN_TYPE
            case ast.Constant(value) if value is ...:
                return Type("ellipsis")
            case ast.BinOp(left, ast.BitOr(), right):
                return _union([self.read(left, scope, within), self.read(right, scope, within)])
            case ast.Subscript():
                return self._subscript(node, scope, within)
        symbol = scope.resolve(node)
        if isinstance(symbol, Variable) and symbol.value is not None:
            return self.read(symbol.value, symbol.scope, within)
        if isinstance(symbol, Class):
            return Type(_class_kind(symbol), symbol.qualified, definition=symbol)
        if isinstance(symbol, External):
            name = symbol.qualified
            is_typing = name.partition(".")[0] in _TYPING_PACKAGES
            kind = _KIND_BY_NAME.get(name.rpartition(".")[2]) if is_typing else None
            return Type(kind or "external", name)
        return UNKNOWN_TYPE

    def _subscript(self, node: ast.Subscript, scope: Scope, within: tuple[ast.AST, ...]) -> Type:
        base, items = self.read(node.value, scope, within), subscript_items(node)
        form = base.short_name if base.name.startswith("typing") else ""
        if form == "Literal":
            return Type("literal", base.name, values=tuple(constant(item, scope) for item in items))
        if form in _WRAPPERS and items:
            inner = self.read(items[0], scope, within)
            return inner._replace(
                metadata=(*inner.metadata, *(scope.follow(item) for item in items[1:]))
            )
        arguments = [self.read(item, scope, within) for item in items]
        if form in ("Optional", "Union"):
            return _union([*arguments, NONE] if form == "Optional" else arguments)
        return base if base.arguments else base._replace(arguments=tuple(arguments))


def _union(types: list[Type]) -> Type:
    members = tuple(member for each in types for member in each.members)
    return Type(
        "union", arguments=members, metadata=tuple(item for each in types for item in each.metadata)
    )


def _class_kind(definition: Class) -> str:
    bases = {
        base.qualified.rpartition(".")[2]
        for base in definition.lineage
        if isinstance(base, External)
    }
    if bases & _ENUMS:
        return "enum"
    own = definition.project_lineage
    decorators = {last_name(node) for base in own for node in base.node.decorator_list}
    return "model" if bases & _MODELS or "dataclass" in decorators else "class"
