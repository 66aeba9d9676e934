from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter
from toolpen_lint.tools.texts import Text

_CLAIM = re.compile(
    r"(?:\bdefault(?:s\s+to\s|\s+(?:value\s+)?is\s|s?\s*[:=])|\(default\s|(?<=[,;.] )default\s(?=[\d'\"`]))"
    r"\s*(?P<tick>`*)"
    r"""(?P<value>"[^"]*"|'[^']*'|-?\d[\d,_]*(?:\.\d+)?(?<!,)|\w[\w-]*)`*(?P<rest>.{0,20})""",
    re.IGNORECASE,
)
_BY_DEFAULT = re.compile(r"""(?:[,;.] |\()(-?\d+(?:\.\d+)?|"[^"]*"|'[^']*') by default\b""")
# A number in another unit, or one that is part of something longer, is not the value itself.
_GOES_ON = re.compile(
    r"[\w%:/*-]|\.\w|\s+(?:[%*x+]|per|[kmg]i?b\b|ms\b|milli|min|hour|day|week|month|year|\w*bytes)",
    re.I,
)
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_EXAMPLE = '''
    @tool
    def headlines(limit: int = 20) -> str:
        """List the newest headlines.

        Args:
            limit: How many to list. Defaults to %s.
        """
    '''


class DocumentedDefaultMismatch(Rule):
    """A description states a default that the signature does not have.

    The model leaves the argument out, trusting the description, and gets something else. A default of `None` or `""`
    is taken to stand for one that is worked out later.
    """

    code = "TP209"
    severity = Severity.WARNING
    examples = (Bad(_EXAMPLE % 5, line=6), Good(_EXAMPLE % 20))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation = tool.documentation
        parameters = {p.name: p for p in documentation.schema_parameters or tool.parameters}
        for text in documentation.parameter_texts:
            parameter = parameters.get(text.about or "")
            claims = _claims(tool, text, parameter) if parameter else []
            if parameter is None or not claims:
                continue
            actual = constant(parameter.default, parameter.scope)
            if _is_required(parameter):
                message = (
                    f"`{parameter.name}` is said to default to {claims[0]!r}, but it is required"
                )
            elif (
                isinstance(actual, str | int | float)
                and actual != ""
                and not any(_same(c, actual) for c in claims)
            ):
                message = f"`{parameter.name}` is said to default to {claims[0]!r}, but its default is {actual!r}"
            else:
                continue
            yield self.finding(
                text.place,
                message,
                help="change one",
                related=[parameter.place._replace(label="the parameter")],
            )


def _is_required(parameter: Parameter) -> bool:
    has_factory = parameter.field_option("default_factory") or parameter.field_option("default")
    return (
        parameter.default is None
        and not has_factory
        and not parameter.is_variadic
        and not parameter.type.allows_none
    )


def _claims(tool: ToolDefinition, text: Text, parameter: Parameter) -> list[Any]:
    entry = tool.documentation.entries.get(parameter.name) if text.line is not None else None
    # An entry may also state it beside the type.
    said = (
        text.text
        if "efault" in text.text or not (entry and entry.default)
        else f"default: {entry.default}"
    )
    choices = [
        *(value for member in parameter.type.members for value in member.values),
        *((entry and entry.choices) or ()),
    ]
    is_text = parameter.type.plain_kinds() in ({"str"}, {"str", "none"})
    values = [_value(written, "", choices) for written in _BY_DEFAULT.findall(said)]
    for match in _CLAIM.finditer(said):
        # A word in backticks is the value, unless it is written like the name of a variable.
        is_quoted = is_text and match["tick"] and re.fullmatch(r"[a-z-]+", match["value"])
        is_quoted = (
            is_quoted
            and match.string[match.end("value") :].startswith("`")
            and match["value"] not in _WORDS
        )
        values.append(
            match["value"] if is_quoted else _value(match["value"], match["rest"], choices)
        )
    return [value for value in values if value is not UNKNOWN]


def _value(written: str, rest: str, choices: list[Any]) -> Any:
    if written[0] in "\"'":
        return written[1:-1]
    if re.fullmatch(r"-?\d[\d,_]{0,30}(?:\.\d+)?", written):
        digits = re.sub("[,_]", "", written)
        return UNKNOWN if _GOES_ON.match(rest) else float(digits) if "." in digits else int(digits)
    # Any other bare word is most likely the start of a phrase, as in "defaults to the current folder".
    return written if written in choices else _WORDS.get(written.lower(), UNKNOWN)


def _same(claim: object, actual: object) -> bool:
    spelled = (str(claim).lower(), str(claim).replace("\\n", "\n").replace("\\t", "\t").lower())
    return (
        claim == actual
        or str(actual).lower() in spelled
        or (isinstance(actual, str) and not actual.strip())
    )
