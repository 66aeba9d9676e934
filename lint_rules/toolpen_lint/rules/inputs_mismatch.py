from __future__ import annotations

import ast
from functools import partial

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.project.scopes import Class, Function
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type, read_type
from toolpen_lint.tools.frameworks.smolagents import TYPE_NAMES
from toolpen_lint.tools.parameters import Parameter, model_fields, signature
from toolpen_lint.tools.schema import Input

# "object" is also smolagents' word for any Python object that is no plain value.
_ALIKE = {"float": {"float", "int"}, "int": {"int", "float"}, "dict": {"dict", "list"}}
_EXAMPLE = """
    from smolagents import Tool

    class Stock(Tool):
        name = "stock"
        description = "Count the items in stock."
        inputs = {"sku": {"type": "string", "description": "Product code."}}
        output_type = "integer"

        def forward(self, %s) -> int: ...
    """


class InputsMismatch(Rule):
    """A tool's declared inputs disagree with the function that receives them.

    The model is told of `inputs` or `args_schema`, and its arguments go to `forward` or `_run`. If
    the names differ, or smolagents' `nullable` does, the tool cannot be made or every call fails:
    an error. If only the types differ, or `output_type` and the return type, the model is misled: a
    warning.
    """

    code = "TP110"
    severity = Severity.ERROR
    examples = (Bad(_EXAMPLE % "sku: str, shop: str", line=9), Good(_EXAMPLE % "sku: str"))

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        tool, documentation = self.tool, self.tool.documentation
        if tool.framework == "smolagents" and tool.lacks("inputs"):
            advice = "declare them, or write `inputs = {}`"
            self.report(node, f"`{tool.name}` has no `inputs`", help=advice)
        for item in documentation.inputs or ():
            has_type = isinstance(item.declared, dict) and "type" in item.declared
            if item.declared is not UNKNOWN and not has_type:
                self.report(
                    item.module.place(item.key),
                    f'the input `{item.name}` has no "type"',
                    help='write it as {"type": "string", "description": "..."}',
                )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        tool, documentation = self.tool, self.tool.documentation
        if tool.is_rewritten("__signature__") or tool.option("skip_forward_signature_validation"):
            return
        assert tool.function is not None
        if documentation.inputs is not None:
            self._against_inputs(documentation.inputs)
            self._against_output_type(tool.function)
        elif documentation.schema_class and not documentation.takes_one_string:
            self._against_schema(tool.function, documentation.schema_class)

    def _against_inputs(self, inputs: list[Input]) -> None:
        is_exact = self.tool.framework == "smolagents"
        parameters = {p.name: p for p in self.tool.parameters if is_exact or not p.is_variadic}
        takes_any = not is_exact and any(p.stars == "**" for p in self.tool.parameters)
        advice = "give `inputs` and `forward` the same names"
        for item in inputs:
            if item.name in parameters and isinstance(item.declared, dict):
                self._compare(item, parameters[item.name], is_exact)
            elif item.name not in parameters and not takes_any:
                message = f"`forward` does not take the input `{item.name}`"
                self.report(item.module.place(item.key), message, help=advice)
        for name in sorted(parameters.keys() - {item.name for item in inputs}):
            message = f"`{parameters[name].stars}{name}` is not in `inputs`"
            self.report(parameters[name].place, message, help=advice)

    def _against_output_type(self, function: Function) -> None:
        declared, returns = self.tool.option("output_type"), function.node.returns
        if returns and _disagree(declared, read_type(returns, function.parent)):
            node, scope = self.tool.options["output_type"]
            self.report(
                scope.module.place(node),
                f'`output_type` is "{declared}", but `forward` returns `{ast.unparse(returns)}`',
                help="change one",
                severity=Severity.WARNING,
            )

    def _compare(self, item: Input, parameter: Parameter, is_exact: bool) -> None:
        related = [parameter.place._replace(label="the parameter")]
        report = partial(self.report, item.module.place(item.key), related=related)
        is_optional = parameter.written_default is not None or parameter.type.allows_none
        is_nullable = "nullable" in item.declared
        is_known = parameter.annotation is None or parameter.type.kind != "unknown"
        if is_exact and is_optional and not is_nullable:
            message = f"`{item.name}` is optional in `forward`, but not nullable in `inputs`"
            report(message, help='add `"nullable": True`')
        elif is_exact and is_known and is_nullable and not is_optional:
            message = f"`{item.name}` has `nullable` in `inputs`, but is required in `forward`"
            report(message, help="drop it, or add a default")
        declared = item.declared.get("type")
        if parameter.annotation and _disagree(declared, parameter.type):
            annotated = ast.unparse(parameter.annotation)
            message = f'`{item.name}` is declared "{declared}", but annotated `{annotated}`'
            report(message, help="change one", severity=Severity.WARNING)

    def _against_schema(self, function: Function, schema: Class) -> None:
        method, fields = function.node.name, model_fields(schema)
        advice = f"give `{schema.node.name}` and `{method}` the same names"
        taken = {parameter.name for parameter in signature(function)}
        for field in fields:
            if field.name not in taken and not function.node.args.kwarg:
                message = f"`{method}` does not take the field `{field.name}`"
                self.report(field.place, message, help=advice)
        libraries = (base for base in schema.lineage if not isinstance(base, Class))
        if not all(base.qualified.endswith(".BaseModel") for base in libraries):
            return  # A library's base may bring more fields.
        for parameter in self.tool.parameters:
            is_required = not parameter.is_variadic and parameter.written_default is None
            if is_required and parameter.name not in {field.name for field in fields}:
                self.report(
                    parameter.place,
                    f"`{method}` needs `{parameter.name}`, which is not in `{schema.node.name}`",
                    help=advice,
                )


def _disagree(declared: object, type_: Type) -> bool:
    wanted = TYPE_NAMES.get(declared) if isinstance(declared, str) else None
    kinds = type_.plain_kinds()
    if wanted is None or kinds is None or kinds == {"none"}:
        return False
    return not kinds & _ALIKE.get(wanted, {wanted})
