"""What a rule is. Each subclass of `Rule` with a `code`, in a module of this package, is run."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import ClassVar, Literal, NamedTuple, Self

import libcst as cst

from toolpen_lint.files.findings import Finding, Fix, Place, RuleInfo, Severity
from toolpen_lint.fixes.replacement import Replacement, replacement_edit
from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.headers import Header
from toolpen_lint.tools.parameters import Parameter

_SECURITY_CODES = ("TP4", "TP5")
_SECURITY_SEVERITIES = {Severity.ERROR: 8.0, Severity.WARNING: 5.0, Severity.NOTE: 2.0}


class Bad(NamedTuple):
    """An example on which its rule reports exactly once, at `line`.

    The code is dedented. Unless it imports `tool` or a framework itself, it is taken to follow
    `from toolpen import tool`, and `line` still counts from its own first line. `fixed` is what the
    rule's fix makes of it. `files` are written beside it.
    """

    code: str
    line: int
    fixed: str | None = None
    files: Mapping[str, str] = {}


class Good(NamedTuple):
    """An example on which its rule reports nothing."""

    code: str
    files: Mapping[str, str] = {}


class Rule(cst.BatchableCSTVisitor):
    """A lint rule: a libcst visitor over the header of each tool.

    Define `visit_` and `leave_` methods for libcst's nodes, and call `report` in them. A header is
    a function's decorators, signature and docstring, or a class's bases and attributes. For a
    class, the method that it runs is visited next, and then its `args_schema`.

    The rule is named after its class: `FloatMoney` is `float-money`. Its docstring is its page: a
    first line that says what it finds, then why that matters. One instance checks one file.
    """

    name: ClassVar[str]
    code: ClassVar[str]
    """Capital letters and a number, such as "ACME1"."""
    severity: ClassVar[Severity | Literal["error", "warning", "note"]] = Severity.ERROR
    """Or "warning", which fails only a `--strict` run, or "note", which fails none."""
    examples: ClassVar[tuple[Bad | Good, ...]] = ()
    """The rule's tests, which also appear on its page."""
    needs_body: ClassVar[bool] = False
    """Whether to visit the bodies too, which is slower."""
    fix_safety: ClassVar[str] = ""
    """For a rule that has a fix: what the fix does, and when it is unsafe."""
    security_severity: ClassVar[float | None] = None
    """The score from 0.1 to 10 that SARIF reports give a security rule."""

    module: Module
    tool: ToolDefinition
    """The tool being visited."""
    header: Header
    reported: list[Finding]

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__)
            cls.name = words.lower()

    @classmethod
    def for_module(cls, module: Module) -> Self:
        rule = cls()
        rule.module, rule.reported = module, []
        return rule

    @classmethod
    def info(cls) -> RuleInfo:
        score = cls.security_severity
        if score is None and cls.code.startswith(_SECURITY_CODES):
            score = _SECURITY_SEVERITIES[Severity(cls.severity)]
        return RuleInfo(cls.name, cls.code, cls.severity, inspect.getdoc(cls) or "", score)

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        """Visit the function or class that is the tool. This is called once for each tool."""

    def check(self, tool: ToolDefinition) -> Iterable[Finding]:
        """Return the findings for one tool. For rules that follow its calls, on `ast`."""
        return ()

    def check_module(self, module: Module) -> Iterable[Finding]:
        """Return the findings for a file. This runs on every file, so test `module.text` first."""
        return ()

    def parameter(self, node: cst.CSTNode) -> Parameter | None:
        """Return the parameter or schema field that a node declares, if a model fills it in."""
        original = self.header.originals.get(node)
        return self.tool.documentation.parameters_by_node.get(original)

    def schema_parameter(self, node: cst.CSTNode) -> Parameter | None:
        """Return the same, but only if the schema that the model sees is made from it."""
        original = self.header.originals.get(node)
        return self.tool.documentation.schema_parameters_by_node.get(original)

    def severity_for(self, tool: ToolDefinition) -> Severity:
        """Return an error if the tool's framework refuses this fault, and otherwise a warning."""
        return Severity.ERROR if self.name in tool.dialect.refuses(tool) else Severity.WARNING

    def report(
        self,
        node: cst.CSTNode | Place,
        message: str,
        *,
        help: str = "",
        replacement: Replacement | None = None,
        safe: bool = False,
        related: Iterable[Place] = (),
        fix: Fix | None = None,
        severity: Severity | None = None,
        once_per_file: bool = False,
    ) -> None:
        """Report a finding at a node that is being visited.

        Args:
            node: Where the fault is.
            message: What is wrong.
            help: What to do about it.
            replacement: The node that the fix puts in its place, or `cst.RemoveFromParent()`.
            safe: Whether `--fix` applies the replacement without `--unsafe-fixes`.
            related: Other places that explain the finding.
            fix: A fix that is not the replacement of this node.
            severity: This finding's severity, if it is not the rule's.
            once_per_file: Whether to print the file's findings of this rule as one.
        """
        place = node if isinstance(node, Place) else self.header.place(node)
        # A fix never changes a file other than the one being linted.
        if replacement is not None and self.header.definition.module is self.module:
            assert isinstance(node, cst.CSTNode), "a replacement needs the node that it replaces"
            fix = Fix(help or message, safe, (replacement_edit(self.header, node, replacement),))
        group = self.module.path if once_per_file else ""
        finding = self.finding(
            place, message, help=help, related=related, fix=fix, severity=severity, group=group
        )
        self.reported.append(finding)

    def finding(
        self,
        where: ast.AST | Place,
        message: str,
        *,
        help: str = "",
        related: Iterable[Place] = (),
        fix: Fix | None = None,
        severity: Severity | None = None,
        flaw: str = "",
        group: str = "",
    ) -> Finding:
        """Return a finding, for `check` or `check_module`. A bare node must be of this file.

        `flaw` identifies the faulty code, as `path:line:column`, where several tools may reach it.
        Findings with the same rule and flaw are printed as one, which lists the tools. So are
        those of one `group`, such as a file's path, whose places are listed too.
        """
        return Finding(
            rule=self.name,
            code=self.code,
            severity=Severity(severity or self.severity),
            message=str(message),
            place=where if isinstance(where, Place) else self.module.place(where),
            help=str(help),
            related=tuple(related),
            fix=fix,
            flaw=flaw,
            group=group,
        )


def rules_in(namespace: Mapping[str, object]) -> list[type[Rule]]:
    """Return the rules among a module's names. A base that several rules share has no `code`."""
    classes = (value for value in namespace.values() if isinstance(value, type))
    return [each for each in classes if issubclass(each, Rule) and "code" in vars(each)]


def hooks_of(rule: type[Rule]) -> list[str]:
    """Return the names of the `visit_` and `leave_` methods that a rule defines."""
    own = (base for base in rule.__mro__ if base not in Rule.__mro__)
    names = {name for base in own for name in vars(base)}
    return sorted(name for name in names if name.startswith(("visit_", "leave_")))
