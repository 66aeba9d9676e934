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
            raise _missing(namespace["__name__"], name)
        namespace[name] = getattr(__import__(modules[name], fromlist=[name]), name)
        return namespace[name]

    return get, public_names


def _missing(package: str, name: str) -> Exception:
    """Return the error for an unknown name, with advice if it is one of smolagents'."""
    import opcode
    import sys

    from toolpen_sdk.smolagents_advice import ADVICE

    message = f"module {package!r} has no attribute {name!r}"
    if package != "toolpen" or name not in ADVICE:
        return AttributeError(message)
    # `from toolpen import x` would replace an AttributeError, advice and all, with its own error.
    caller = sys._getframe(2)
    is_import = caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]
    kind = ImportError if is_import else AttributeError
    return kind(f"toolpen has no `{name}`, which is smolagents'. {ADVICE[name]}")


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
