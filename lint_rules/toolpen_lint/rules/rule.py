"""What a rule is. Subclassing `Rule` in a module of `toolpen_lint.rules` is all that registers one."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from toolpen_lint.files.findings import Finding, Fix, Place, Severity

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module
    from toolpen_lint.tools.definition import ToolDefinition

REGISTERED: dict[str, type[Rule]] = {}


class Bad(NamedTuple):
    """Code on which the rule reports exactly once, at `line`. With `fixed`, that is what its fix makes of it.

    The code is dedented. If it imports nothing, it is taken to follow `from toolpen import tool`, and `line` still
    counts from its own first line. `files` are written beside it.
    """

    code: str
    line: int
    fixed: str | None = None
    files: Mapping[str, str] = {}


class Good(NamedTuple):
    """Code on which the rule reports nothing."""

    code: str
    files: Mapping[str, str] = {}


class Rule:
    """One kind of finding, named after its class. An instance checks one module.

    The docstring is the rule's page: a first line that says what it finds, then why that matters.
    """

    name: ClassVar[str]
    code: ClassVar[str]
    severity: ClassVar[Severity]
    examples: ClassVar[tuple[Bad | Good, ...]]
    fix_safety: ClassVar[str] = ""
    """For a rule that has a fix: what the fix does, and when it is unsafe."""

    def __init_subclass__(cls) -> None:
        if "code" in vars(cls):  # A base that several rules share has none.
            cls.name = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
            REGISTERED[cls.name] = cls

    def __init__(self, module: Module) -> None:
        self.module = module

    def check(self, tool: ToolDefinition) -> Iterable[Finding]:
        """Judge one tool of the module."""
        return ()

    def check_module(self, module: Module) -> Iterable[Finding]:
        """Judge the module as a whole. This runs on every file, so look at `module.text` before the tree."""
        return ()

    def severity_for(self, tool: ToolDefinition) -> Severity:
        """An error if the tool's framework refuses this rule's fault, and otherwise a warning."""
        return Severity.ERROR if self.name in tool.dialect.refuses(tool) else Severity.WARNING

    def finding(
        self,
        where: ast.AST | Place,
        message: str,
        *,
        help: str = "",
        related: Iterable[Place] = (),
        fix: Fix | None = None,
        severity: Severity | None = None,
    ) -> Finding:
        """Make a finding. A bare node must be of the module being checked; for another, give `other.place(node)`."""
        place = where if isinstance(where, Place) else self.module.place(where)
        return Finding(
            self.name,
            self.code,
            severity or self.severity,
            message,
            place,
            help,
            tuple(related),
            None,
            fix,
        )
