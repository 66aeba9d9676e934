"""Running one piece of the model's code, and putting its failure into words."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from types import CodeType
    from typing import Any

FINAL_ANSWER = "__final_answer__"
# The modules that name these flags are slow to import.
_ONLY_AST = 0x400  # ast.PyCF_ONLY_AST
_AWAIT = 0x2000  # ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_IS_COROUTINE = 0x80  # inspect.CO_COROUTINE
MAX_SOURCES = 50
MAX_FRAMES = 6
MAX_MESSAGE = 10_000


class Steps:
    """A namespace that lasts from step to step."""

    def __init__(self, builtins: dict[str, object]) -> None:
        # A real `__main__`, since dataclasses, typing and pickle look a class's module up.
        module = sys.modules["__main__"] = type(sys)("__main__")
        self.namespace = vars(module)
        self.namespace["__builtins__"] = builtins
        self._sources: dict[str, str] = {}
        self._count = 0
        self._loop: Any = None

    def run(self, source: str) -> object:
        """Run the code and return the value of its last line, if that is an expression."""
        self._count += 1
        filename = f"<step {self._count}>"
        self._sources[filename] = source
        self._sources.pop(f"<step {self._count - MAX_SOURCES}>", None)

        tree: Any = compile(source, filename, "exec", _ONLY_AST | _AWAIT)
        if "final_answer" in source:
            _pin_final_answer(tree)
        last = tree.body.pop() if tree.body and _kind(tree.body[-1]) == "Expr" else None
        parts = [compile(tree, filename, "exec", _AWAIT)] if tree.body else []
        if last:
            expression: Any = compile("0", filename, "eval", _ONLY_AST)
            expression.body = last.value
            parts.append(compile(expression, filename, "eval", _AWAIT))
        value = None
        for part in parts:
            value = self._evaluate(part)
        return value

    def _evaluate(self, code: "CodeType") -> object:
        value = eval(code, self.namespace)
        if not code.co_flags & _IS_COROUTINE:
            return value
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        try:
            return self._loop.run_until_complete(value)
        except BaseException:
            for task in asyncio.all_tasks(self._loop):
                task.cancel()
            raise

    def describe(self, error: BaseException, tools: "Collection[str]") -> str:
        """Return the error, then the lines of the model's own code that led to it."""
        from toolpen_runtime.cell import summaries

        if isinstance(error, SyntaxError) and error.filename in self._sources:
            place = self._place(error.filename or "", error.lineno or 1)
            return f"{type(error).__name__}: {error.msg}{place}"
        summary = summaries.summarize(error)
        if len(summary) > MAX_MESSAGE:
            summary = f"{summary[:MAX_MESSAGE]}..."
        lines = [summary + self._hint(error, tools), *summaries.hidden_details(error, summary)]
        return "\n".join(lines) + self.trace(error)

    def trace(self, error: BaseException) -> str:
        places: list[str] = []
        entry = error.__traceback__
        while entry:
            filename = entry.tb_frame.f_code.co_filename
            if filename in self._sources:
                place = self._place(filename, entry.tb_lineno)
                if place not in places[-3:]:
                    places.append(place)
            entry = entry.tb_next
        return "".join(places[:1] + places[1:][1 - MAX_FRAMES :])

    def _place(self, filename: str, number: int | None) -> str:
        lines = self._sources[filename].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        text = lines[number - 1].strip()[:200] if number and 0 < number <= len(lines) else ""
        step = "" if filename == f"<step {self._count}>" else " of an earlier step"
        return f"\n  line {number}{step}: {text}"

    def _hint(self, error: BaseException, tools: "Collection[str]") -> str:
        if isinstance(error, SystemExit):
            return ". To finish, call final_answer(...)."
        if isinstance(error, MemoryError):
            return ". The code ran out of memory."
        if isinstance(error, NameError) and error.name:
            import difflib

            close = difflib.get_close_matches(
                error.name, [*tools, *self.namespace, "final_answer"], n=1, cutoff=0.7
            )
            return f". Did you mean `{close[0]}`?" if close else ""
        if isinstance(error, TypeError) and "not callable" in str(error):
            for name in self.namespace:
                if name in tools:
                    return (
                        f". Your variable `{name}` hides the tool of that name: run `del {name}`."
                    )
        return ""


def _kind(node: object) -> str:
    return type(node).__name__


def _pin_final_answer(tree: "Any") -> None:
    """Make `final_answer(...)` end the run even where the code has reused that name."""
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        if type(node) is list:
            nodes += node
            continue
        if _kind(node) == "Call" and getattr(node.func, "id", None) == "final_answer":
            node.func.id = FINAL_ANSWER
        nodes += [getattr(node, field, None) for field in getattr(node, "_fields", ())]
