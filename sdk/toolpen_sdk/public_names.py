"""Importing a package's public names on first use."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def lazy_names(
    namespace: "dict[str, Any]",
) -> "tuple[Callable[[str], object], Callable[[], list[str]]]":
    """Return a package's `__getattr__` and `__dir__`.

    They offer what the package imports under `if TYPE_CHECKING:`. So each name is listed once,
    where type checkers and editors see it too.
    """
    modules: dict[str, str] = {}

    def public_names() -> list[str]:
        if not modules:
            modules.update(_typed_imports(namespace["__file__"]))
        return sorted(modules)

    def get(name: str) -> object:
        if name == "__all__":
            return public_names()
        if name not in public_names():
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = getattr(__import__(modules[name], fromlist=[name]), name)
        return namespace[name]

    return get, public_names


def _typed_imports(path: str) -> dict[str, str]:
    import ast

    with open(path, "rb") as file:
        tree = ast.parse(file.read())
    return {
        alias.name: statement.module
        for block in tree.body
        if isinstance(block, ast.If)
        for statement in block.body
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
    }
