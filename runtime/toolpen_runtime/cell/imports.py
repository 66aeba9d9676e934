"""Which modules the model's code may import. This is policy, to keep it on known ground; the wall is the cell."""

import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any


class ImportPolicy:
    """Stands in for `__import__` in the model's own namespace. What a library imports for itself is not judged."""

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
        # C code, such as `datetime.strptime`, imports through its caller's namespace, and always with an empty list.
        if fromlist != [] and not self._allows(name):
            if self._ready.issuperset(names := fromlist or [name]) and not self._leads_to_allowed(
                name
            ):
                raise ImportError(
                    f"import of `{name}` is not allowed. `{names[0]}` already exists: call it.",
                    name=name,
                )
            for wanted in [f"{name}.{item}" for item in fromlist] if fromlist else [name]:
                if not self._allows(wanted) and not self._leads_to_allowed(wanted):
                    raise ImportError(
                        self._refusal(wanted if self._leads_to_allowed(name) else name), name=name
                    )
        return builtins.__import__(name, globals, locals, fromlist or ())

    def _allows(self, name: str) -> bool:
        while name and name not in self._allowed:
            name = name.rpartition(".")[0]
        return bool(name) or "*" in self._allowed

    def _leads_to_allowed(self, name: str) -> bool:
        return any(allowed.startswith(f"{name}.") for allowed in self._allowed)

    def _refusal(self, name: str) -> str:
        allowed = ", ".join(sorted(self._allowed - {"__future__"}))
        return f"import of `{name}` is not allowed, as it is not in additional_authorized_imports. Allowed: {allowed}."
