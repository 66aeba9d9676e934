"""LangChain, which shows a docstring whole unless `parse_docstring=True`."""

from __future__ import annotations

import ast
from itertools import takewhile

from toolpen_lint.project.scopes import Scope, last_name
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, Reading, is_typed_as
from toolpen_lint.tools.parameters import Parameter


def _is_injected(tool: Declared, parameter: Parameter, index: int) -> bool:
    return (
        parameter.name in ("run_manager", "callbacks")
        or is_typed_as(parameter, "RunnableConfig", "ToolRuntime")
        or any(_origin(*item).startswith("Injected") for item in parameter.type.metadata)
    )


def _origin(node: ast.expr, scope: Scope) -> str:
    """Return the name that a marker has in its own library, whatever it is imported as."""
    return (scope.qualify(getattr(node, "func", node)) or last_name(node)).rpartition(".")[2]


def _is_strict(tool: Declared) -> bool:
    chosen = tool.option("error_on_invalid_docstring")
    return tool.maker != "from_function" if chosen is None else chosen is True


def _read(tool: Declared, docstring: str) -> Reading | None:
    """Only the paragraph that starts with `Args:` holds entries."""
    if tool.option("parse_docstring") is not True:
        return None
    paragraphs = docstring.split("\n\n")
    shown = list(
        takewhile(lambda text: not text.startswith(("Args:", "Returns:", "Example:")), paragraphs)
    )
    arguments = _entries(next((text for text in paragraphs if text.startswith("Args:")), ""))
    refusal = ""
    has_block = any(text.startswith("Args:") for text in paragraphs[1:])
    odd = [name for name in arguments if not name.isidentifier() or name == "Returns"]
    if _is_strict(tool) and tool.parameters and not has_block:
        refusal = "`parse_docstring=True` needs a summary, a blank line, and then `Args:`"
    elif odd:
        refusal = f"it takes `{odd[0]}` for the name of a parameter"
    return Reading(arguments, " ".join(shown), refusal)


def _entries(paragraph: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    name, level = None, None
    for line in filter(str.strip, paragraph.split("\n")[1:]):
        indent = len(line) - len(line.lstrip())
        if ":" in line and (level is None or indent <= level):
            level = indent if level is None else level
            head, _, text = line.partition(":")
            word, _, rest = head.strip().partition(" ")
            name = word if rest.startswith("(") and rest.endswith(")") else head.strip()
            entries[name] = text.strip()
        elif name is not None:
            entries[name] += f" {line.strip()}"
    return entries


def _refuses(tool: Declared) -> tuple[str, ...]:
    if tool.option("parse_docstring") is not True:
        return ("missing-docstring",)
    refused = ("missing-docstring", "stale-argument", "missing-type")
    return (*refused, "missing-summary") if _is_strict(tool) else refused


DIALECT = Dialect(
    name="langchain",
    title="LangChain",
    packages=(
        "langchain",
        "langchain_core",
        "langchain_community",
        "langchain_classic",
        "langgraph",
    ),
    makers=("tool", "Tool", "StructuredTool", "Tool.from_function", "StructuredTool.from_function"),
    list_takers=("create_agent", "create_react_agent", "ToolNode"),
    bases=("BaseTool",),
    run_methods=("_run", "_arun"),
    is_injected=_is_injected,
    read=_read,
    reads_annotated_text=True,
    refuses=_refuses,
)
