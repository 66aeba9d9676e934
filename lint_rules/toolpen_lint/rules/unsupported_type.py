from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import read_type
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem
from toolpen_lint.tools.frameworks.smolagents import TYPE_NAMES
from toolpen_lint.tools.hosts import statements


class UnsupportedType(Rule):
    """A tool uses a type that its framework cannot put in a schema.

    A model can only send JSON. A plain class, a callable, a file or a data frame has no JSON form, and the framework
    raises an error. smolagents also refuses `set`, `Sequence` and open tuples; and it describes an enum, a date or a
    path as "object", which is a warning. A library's type is judged only if it is a well-known one.
    """

    code = "TP104"
    severity = Severity.ERROR
    examples = (
        Bad(
            """
            from toolpen import tool

            class Berth:
                number: int

            @tool
            def book(berth: Berth) -> str: ...
            """,
            line=7,
        ),
        Good(
            """
            from dataclasses import dataclass
            from toolpen import tool

            @dataclass
            class Berth:
                number: int

            @tool
            def book(berth: Berth) -> str: ...
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for place, subject, problem in (*_in_annotations(tool), *_in_type_names(tool)):
            severity = Severity.ERROR if problem.is_refused else Severity.WARNING
            yield self.finding(
                place, f"{subject}: {problem.message}", help=problem.help, severity=severity
            )


def _in_annotations(tool: ToolDefinition) -> Iterator[tuple[Place, str, TypeProblem]]:
    function, is_evaluated = tool.function, tool.documentation.is_signature_evaluated
    for parameter in tool.parameters if is_evaluated else tool.documentation.schema_parameters:
        if parameter.annotation and (problem := tool.dialect.type_problem(tool, parameter.type)):
            yield (
                parameter.scope.module.place(parameter.annotation),
                f"the type of `{parameter.name}`",
                problem,
            )
    if function and function.node.returns and is_evaluated:
        place = function.module.place(function.node.returns)
        if problem := tool.dialect.return_problem(
            tool, read_type(function.node.returns, function.parent)
        ):
            yield place, "the return type", problem
        elif tool.framework == "toolpen" and any(map(_yields, statements(function.node.body))):
            yield (
                place,
                "the return type",
                TypeProblem("a call has one result, not a generator's", "return a list"),
            )


def _yields(statement: ast.stmt) -> bool:
    return isinstance(getattr(statement, "value", None), ast.Yield | ast.YieldFrom)


def _in_type_names(tool: ToolDefinition) -> Iterator[tuple[Place, str, TypeProblem]]:
    declared = [
        (
            item.module.place(item.node_of("type")),
            f"the type of `{item.name}`",
            item.declared["type"],
        )
        for item in tool.documentation.inputs or ()
        if isinstance(item.declared, dict) and "type" in item.declared
    ]
    if "forward" in tool.dialect.run_methods and tool.option("output_type") is not None:
        node, scope = tool.options["output_type"]
        declared.append((scope.module.place(node), "`output_type`", tool.option("output_type")))
    for place, subject, given in declared:
        for name in given if isinstance(given, list) else [given]:
            if name is not UNKNOWN and not (isinstance(name, str) and name in TYPE_NAMES):
                meant = [word for word, kind in TYPE_NAMES.items() if kind == str(name).lower()]
                advice = f'write "{meant[0]}"' if meant else f"use one of: {', '.join(TYPE_NAMES)}"
                yield (
                    place,
                    subject,
                    TypeProblem(f"{tool.dialect.title} has no type {name!r}", advice),
                )
