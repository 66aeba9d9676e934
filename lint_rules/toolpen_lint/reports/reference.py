"""The rules' own docstrings and examples, as Markdown: for `toolpen rule` and for docs/rules.md."""

from __future__ import annotations

import inspect
import re
import textwrap

from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Bad, Rule
from toolpen_sdk.text import printable, shorten

_GROUPS = {
    "TP0": "Files and comments",
    "TP1": "Signatures",
    "TP2": "Docstrings",
    "TP3": "Imports and grants",
    "TP4": "Security",
    "TP5": "Agents",
}
_INTRODUCTION = """\
# Lint rules

`toolpen rule NAME` prints any section of this page, and `toolpen rule --all` prints the page itself. Every example is
also a test. An example that imports nothing follows `from toolpen import tool`. The severity shown is the usual one; a
rule's text says where the tool's framework changes it. [Linting](linting.md) explains settings, ignores and fixes.
"""


def example_code(code: str) -> str:
    return textwrap.dedent(code).strip("\n").rstrip() + "\n"


def summary(rule: type[Rule]) -> str:
    return " ".join((inspect.getdoc(rule) or "").partition("\n\n")[0].split())


def listing() -> str:
    """Give a line for each rule."""
    width = max(map(len, all_rules()))
    return "".join(
        f"{rule.code}  {name:{width}}  {summary(rule)}\n" for name, rule in all_rules().items()
    )


def page(rule: type[Rule]) -> str:
    parts = [f"### {rule.name}", f"`{rule.code}`, {rule.severity}. {inspect.getdoc(rule)}"]
    for example in rule.examples:
        parts += [
            f"Reported, at line {example.line}:" if isinstance(example, Bad) else "Not reported:"
        ]
        parts += [
            _block(example.code),
            *(f"With `{name}`:\n\n{_block(text, name)}" for name, text in example.files.items()),
        ]
        if isinstance(example, Bad) and example.fixed:
            parts += ["After the fix:", _block(example.fixed)]
    if rule.fix_safety:
        parts.append(textwrap.fill(f"**Fix.** {rule.fix_safety}", 120))
    return "\n\n".join(parts) + "\n"


def manual() -> str:
    parts = [_INTRODUCTION, "| Code | Rule | Finds | Fix |\n| --- | --- | --- | --- |"]
    for name, rule in all_rules().items():
        finds = summary(rule).replace("|", "\\|")
        parts.append(
            f"| {rule.code} | [{name}](#{name}) | {finds} | {'yes' if rule.fix_safety else ''} |"
        )
    for prefix, title in _GROUPS.items():
        parts += [
            f"\n## {title}",
            *(f"\n{page(r).rstrip()}" for r in all_rules().values() if r.code.startswith(prefix)),
        ]
    return "\n".join(parts) + "\n"


def _block(code: str, name: str = "tools.py") -> str:
    # Not ```python, which would mark a block as one to be run.
    language = {"py": "py", "toml": "toml"}.get(name.rpartition(".")[2], "text")
    return (
        f"```{language}\n"
        + re.sub(r".{161,}", lambda line: shorten(line[0], 100), printable(example_code(code)))
        + "```"
    )
