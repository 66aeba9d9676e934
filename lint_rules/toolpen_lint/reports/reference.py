"""The rules' own docstrings and examples, as Markdown: for `toolpen rule` and for docs/rules.md."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Mapping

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

`toolpen rule NAME` prints any section of this page, and `toolpen rule --all` prints the page
itself. Every example is also a test. An example that does not import `tool` follows
`from toolpen import tool`. The severity shown is the usual one; a rule's text says where the tool's
framework changes it. [Linting](linting.md) explains settings, ignores and fixes.
"""


def example_code(code: str) -> str:
    return textwrap.dedent(code).strip("\n").rstrip() + "\n"


def summary(rule: type[Rule]) -> str:
    return " ".join((inspect.getdoc(rule) or "").partition("\n\n")[0].split())


def listing(rules: Mapping[str, type[Rule]]) -> str:
    """Return a line for each rule."""
    name_width, code_width = max(map(len, rules)), max(len(rule.code) for rule in rules.values())
    return "".join(
        f"{rule.code:{code_width}}  {name:{name_width}}  {summary(rule)}\n"
        for name, rule in rules.items()
    )


def page(rule: type[Rule]) -> str:
    parts = [f"### {rule.name}", f"`{rule.code}`, {rule.severity}. {inspect.getdoc(rule)}"]
    for example in rule.examples:
        if isinstance(example, Bad):
            parts.append(f"Reported, at line {example.line}:")
        else:
            parts.append("Not reported:")
        parts.append(_block(example.code))
        parts += [f"With `{name}`:\n\n{_block(text, name)}" for name, text in example.files.items()]
        if isinstance(example, Bad) and example.fixed:
            parts += ["After the fix:", _block(example.fixed)]
    if rule.fix_safety:
        parts.append(textwrap.fill(f"**Fix.** {rule.fix_safety}", 100))
    return "\n\n".join(parts) + "\n"


def manual() -> str:
    parts = [_INTRODUCTION, "| Code | Rule | Finds | Fix |\n| --- | --- | --- | --- |"]
    for name, rule in all_rules().items():
        finds = summary(rule).replace("|", "\\|")
        parts.append(
            f"| {rule.code} | [{name}](#{name}) | {finds} | {'yes' if rule.fix_safety else ''} |"
        )
    for prefix, title in _GROUPS.items():
        rules = (rule for rule in all_rules().values() if rule.code.startswith(prefix))
        parts += [f"\n## {title}", *(f"\n{page(rule).rstrip()}" for rule in rules)]
    return "\n".join(parts) + "\n"


def _block(code: str, name: str = "tools.py") -> str:
    # Not ```python, which would mark a block as one to be run.
    language = {"py": "py", "toml": "toml"}.get(name.rpartition(".")[2], "text")
    text = re.sub(r".{161,}", lambda line: shorten(line[0], 100), printable(example_code(code)))
    return f"```{language}\n{text}```"
