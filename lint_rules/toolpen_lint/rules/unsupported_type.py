from __future__ import annotations

import ast

import libcst as cst

from toolpen_lint.files.findings import Place, Severity
from toolpen_lint.project.bindings import statements
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.project.scopes import Function
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import read_type
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem
from toolpen_lint.tools.frameworks.smolagents import TYPE_NAMES


class UnsupportedType(Rule):
    """A tool uses a type that its framework cannot put in a schema.

    A model can only send JSON. A plain class, a callable, a file or a data frame has no JSON form,
    and the framework raises an error. smolagents also refuses `set`, `Sequence` and open tuples;
    and it describes an enum, a date or a path as "object", which is a warning. A library's type is
    judged only if it is a well-known one.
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

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        is_evaluated = self.tool.documentation.is_signature_evaluated
        parameter = self.parameter(node) if is_evaluated else self.schema_parameter(node)
        if parameter and parameter.annotation:
            problem = self.tool.dialect.type_problem(self.tool, parameter.type)
            if problem:
                place = parameter.scope.module.place(parameter.annotation)
                self._report(place, f"the type of `{parameter.name}`", problem)

    visit_AnnAssign = visit_Param

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        tool, function = self.tool, self.tool.function
        if not node.returns or not function or not tool.documentation.is_signature_evaluated:
            return
        returned = read_type(function.node.returns, function.parent)
        problem = tool.dialect.return_problem(tool, returned)
        if not problem and tool.framework == "toolpen" and _is_generator(function):
            problem = TypeProblem("a call has one result, not a generator's", "return a list")
        if problem:
            self._report(node.returns, "the return type", problem)

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        tool = self.tool
        for item in tool.documentation.inputs or ():
            if isinstance(item.declared, dict) and "type" in item.declared:
                place = item.module.place(item.node_of("type"))
                self._check_type_name(place, f"the type of `{item.name}`", item.declared["type"])
        if tool.dialect.has_inputs and tool.option("output_type") is not None:
            value, scope = tool.options["output_type"]
            place = scope.module.place(value)
            self._check_type_name(place, "`output_type`", tool.option("output_type"))

    def _check_type_name(self, place: Place, subject: str, given: object) -> None:
        for name in given if isinstance(given, list) else [given]:
            if name is UNKNOWN or (isinstance(name, str) and name in TYPE_NAMES):
                continue
            meant = [word for word, kind in TYPE_NAMES.items() if kind == str(name).lower()]
            advice = f'write "{meant[0]}"' if meant else f"use one of: {', '.join(TYPE_NAMES)}"
            message = f"{self.tool.dialect.title} has no type {name!r}"
            self._report(place, subject, TypeProblem(message, advice))

    def _report(self, node: cst.CSTNode | Place, subject: str, problem: TypeProblem) -> None:
        severity = Severity.ERROR if problem.is_refused else Severity.WARNING
        self.report(
            node,
            f"{subject}: {problem.message}",
            help=problem.help,
            severity=severity,
            once_per_file=not problem.is_refused,
        )


def _is_generator(function: Function) -> bool:
    values = (getattr(statement, "value", None) for statement in statements(function.node.body))
    return any(isinstance(value, ast.Yield | ast.YieldFrom) for value in values)
