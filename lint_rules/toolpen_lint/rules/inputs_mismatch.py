from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.project.scopes import Function
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type, read_type
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.documentation import Input
from toolpen_lint.tools.frameworks.smolagents import TYPE_NAMES
from toolpen_lint.tools.parameters import Parameter, signature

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

    The model is told of `inputs` or `args_schema`, and its arguments go to `forward` or `_run`. If the names differ,
    or smolagents' `nullable` does, the tool cannot be made or every call fails: an error. If only the types differ,
    or `output_type` and the return type, the model is misled: a warning.
    """

    code = "TP110"
    severity = Severity.ERROR
    examples = (Bad(_EXAMPLE % "sku: str, shop: str", line=9), Good(_EXAMPLE % "sku: str"))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation, function = tool.documentation, tool.function
        if tool.framework == "smolagents" and tool.lacks("inputs"):
            yield self.finding(
                tool.place,
                f"`{tool.name}` has no `inputs`",
                help="declare them, or write `inputs = {}`",
            )
        for item in documentation.inputs or ():
            if item.declared is not UNKNOWN and not (
                isinstance(item.declared, dict) and "type" in item.declared
            ):
                advice = 'write it as {"type": "string", "description": "..."}'
                yield self.finding(
                    item.module.place(item.key),
                    f'the input `{item.name}` has no "type"',
                    help=advice,
                )
        if (
            function is None
            or tool.is_rewritten("__signature__")
            or tool.option("skip_forward_signature_validation")
        ):
            return
        if documentation.inputs is not None:
            yield from self._against_inputs(tool, function, documentation.inputs)
        elif documentation.schema_fields is not None and not documentation.takes_one_string:
            yield from self._against_schema(tool, function, documentation.schema_fields)

    def _against_inputs(
        self, tool: ToolDefinition, function: Function, inputs: list[Input]
    ) -> Iterator[Finding]:
        is_exact = tool.framework == "smolagents"
        parameters = {p.name: p for p in tool.parameters if is_exact or not p.is_variadic}
        takes_any = not is_exact and any(parameter.stars == "**" for parameter in tool.parameters)
        advice = "give `inputs` and `forward` the same names"
        for item in inputs:
            place = item.module.place(item.key)
            if item.name in parameters and isinstance(item.declared, dict):
                yield from self._compare(item, parameters[item.name], is_exact)
            elif item.name not in parameters and not takes_any:
                yield self.finding(
                    place, f"`forward` does not take the input `{item.name}`", help=advice
                )
        for name in sorted(parameters.keys() - {item.name for item in inputs}):
            yield self.finding(
                parameters[name].place,
                f"`{parameters[name].stars}{name}` is not in `inputs`",
                help=advice,
            )
        output_type = tool.option("output_type")
        if function.node.returns and _disagree(
            output_type, read_type(function.node.returns, function.parent)
        ):
            node, scope = tool.options["output_type"]
            message = f'`output_type` is "{output_type}", but `forward` returns `{ast.unparse(function.node.returns)}`'
            yield self.finding(
                scope.module.place(node), message, help="change one", severity=Severity.WARNING
            )

    def _compare(self, item: Input, parameter: Parameter, is_exact: bool) -> Iterator[Finding]:
        place, related = (
            item.module.place(item.key),
            [parameter.place._replace(label="the parameter")],
        )
        is_optional = parameter.written_default is not None or parameter.type.allows_none
        is_known = is_optional or parameter.annotation is None or parameter.type.kind != "unknown"
        if is_exact and is_known and is_optional != ("nullable" in item.declared):
            if is_optional:
                message, advice = (
                    "is optional in `forward`, but not nullable in `inputs`",
                    'add `"nullable": True`',
                )
            else:
                message, advice = (
                    "has `nullable` in `inputs`, but is required in `forward`",
                    "drop it, or add a default",
                )
            yield self.finding(place, f"`{item.name}` {message}", help=advice, related=related)
        if parameter.annotation and _disagree(item.declared.get("type"), parameter.type):
            annotated = ast.unparse(parameter.annotation)
            message = (
                f'`{item.name}` is declared "{item.declared["type"]}", but annotated `{annotated}`'
            )
            yield self.finding(
                place, message, help="change one", related=related, severity=Severity.WARNING
            )

    def _against_schema(
        self, tool: ToolDefinition, function: Function, fields: list[Parameter]
    ) -> Iterator[Finding]:
        schema, method = tool.documentation.schema_class, function.node.name
        assert schema is not None
        taken, advice = (
            signature(function),
            f"give `{schema.node.name}` and `{method}` the same names",
        )
        if not any(parameter.stars == "**" for parameter in taken):
            for field in fields:
                if field.name not in {parameter.name for parameter in taken}:
                    yield self.finding(
                        field.place,
                        f"`{method}` does not take the field `{field.name}`",
                        help=advice,
                    )
        is_whole = all(
            base.qualified.endswith(".BaseModel") or hasattr(base, "node")
            for base in schema.lineage
        )
        for parameter in tool.parameters if is_whole else ():
            is_required = not parameter.is_variadic and parameter.written_default is None
            if is_required and parameter.name not in {field.name for field in fields}:
                message = (
                    f"`{method}` needs `{parameter.name}`, which is not in `{schema.node.name}`"
                )
                yield self.finding(parameter.place, message, help=advice)


def _disagree(declared: object, type_: Type) -> bool:
    wanted, kinds = (
        TYPE_NAMES.get(declared) if isinstance(declared, str) else None,
        type_.plain_kinds(),
    )
    if wanted is None or kinds is None or kinds == {"none"}:
        return False
    # "object" is also smolagents' word for any Python object that is no plain value.
    return not kinds & {
        "float": {"float", "int"},
        "int": {"int", "float"},
        "dict": {"dict", "list"},
    }.get(wanted, {wanted})
