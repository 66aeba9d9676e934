"""Which modules the model's code may import. This is only policy: the wall is the cell."""

import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any


class ImportPolicy:
    """Stands in for `__import__` in the model's own namespace, and not in a library's."""

    def __init__(self, safe: list[str], authorized: list[str], tools: "Collection[str]") -> None:
        self._ready = {*tools, "final_answer"}
        self._allowed = {*safe, *(name.removesuffix(".*") for name in authorized)}

    def __call__(
        self,
        name: str,
        globals: "Any" = None,
        locals: "Any" = None,
        fromlist: "Sequence[str] | None" = None,
        level: int = 0,
    ) -> object:
        if level:
            raise ImportError("relative imports cannot be used here")
        # C code, such as `datetime.strptime`, imports through its caller's namespace, and always
        # with an empty list.
        if fromlist != [] and not self._allows(name):
            self._check_submodules(name, fromlist)
        return builtins.__import__(name, globals, locals, fromlist or ())

    def _check_submodules(self, name: str, fromlist: "Sequence[str] | None") -> None:
        """Refuse the import of a module that is not allowed, unless it leads to one that is."""
        is_parent = self._leads_to_allowed(name)
        names = fromlist or [name]
        if self._ready.issuperset(names) and not is_parent:
            problem = f"import of `{name}` is not allowed. `{names[0]}` already exists: call it."
            raise ImportError(problem, name=name)
        wanted = [f"{name}.{item}" for item in fromlist] if fromlist else [name]
        for module in wanted:
            if not self._allows(module) and not self._leads_to_allowed(module):
                raise ImportError(self._refusal(module if is_parent else name), name=name)

    def _allows(self, name: str) -> bool:
        while name and name not in self._allowed:
            name = name.rpartition(".")[0]
        return bool(name) or "*" in self._allowed

    def _leads_to_allowed(self, name: str) -> bool:
        return any(allowed.startswith(f"{name}.") for allowed in self._allowed)

    def _refusal(self, name: str) -> str:
        allowed = ", ".join(sorted(self._allowed - {"__future__"}))
        return (
            f"import of `{name}` is not allowed, as it is not in additional_authorized_imports. "
            f"Allowed: {allowed}."
        )
