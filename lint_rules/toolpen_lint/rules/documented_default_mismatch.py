from __future__ import annotations

import re
from typing import Any

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter
from toolpen_lint.tools.texts import Text

_CLAIM = re.compile(
    r"(?:\bdefault(?:s\s+to\s|\s+(?:value\s+)?is\s|s?\s*[:=])|\(default\s"
    r"|(?<=[,;.] )default\s(?=[\d'\"`]))"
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

    The model leaves the argument out, trusting the description, and gets something else. A default
    of `None` or `""` is taken to stand for one that is worked out later.
    """

    code = "TP209"
    severity = Severity.WARNING
    examples = (Bad(_EXAMPLE % 5, line=6), Good(_EXAMPLE % 20))

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        documentation = self.tool.documentation
        has_schema = bool(documentation.schema_parameters)
        parameter = self.schema_parameter(node) if has_schema else self.parameter(node)
        if parameter is None:
            return
        for text in documentation.parameter_texts:
            claims = _claims(self.tool, text, parameter) if text.about == parameter.name else []
            truth = _contradiction(claims, parameter) if claims else None
            if truth:
                self.report(
                    text.place,
                    f"`{parameter.name}` is said to default to {claims[0]!r}, but {truth}",
                    help="change one",
                    related=[parameter.place._replace(label="the parameter")],
                )

    visit_AnnAssign = visit_Param


def _contradiction(claims: list[Any], parameter: Parameter) -> str | None:
    if _is_required(parameter):
        return "it is required"
    actual = constant(parameter.default, parameter.scope)
    if not isinstance(actual, str | int | float) or any(_same(each, actual) for each in claims):
        return None
    return f"its default is {actual!r}"


def _is_required(parameter: Parameter) -> bool:
    in_field = parameter.field_option("default_factory") or parameter.field_option("default")
    return not (
        parameter.default or in_field or parameter.is_variadic or parameter.type.allows_none
    )


def _claims(tool: ToolDefinition, text: Text, parameter: Parameter) -> list[Any]:
    """Return each value that a description gives as the default."""
    entry = tool.documentation.entries.get(parameter.name) if text.line is not None else None
    said = text.text
    choices = [value for member in parameter.type.members for value in member.values]
    if entry:
        choices += entry.choices or ()
        if entry.default and "efault" not in said:  # It is stated beside the type.
            said = f"default: {entry.default}"
    if "default" not in said.lower():
        return []
    is_text = parameter.type.plain_kinds() in ({"str"}, {"str", "none"})
    values = [_value(written, "", choices) for written in _BY_DEFAULT.findall(said)]
    for match in _CLAIM.finditer(said):
        if is_text and _is_word_in_backticks(match):
            values.append(match["value"])
        else:
            values.append(_value(match["value"], match["rest"], choices))
    return [value for value in values if value is not UNKNOWN]


def _is_word_in_backticks(claim: re.Match[str]) -> bool:
    """Such a word is the value itself, unless it is written like the name of a variable."""
    is_enclosed = bool(claim["tick"]) and claim.string.startswith("`", claim.end("value"))
    word = claim["value"]
    return is_enclosed and word not in _WORDS and bool(re.fullmatch(r"[a-z-]+", word))


def _value(written: str, rest: str, choices: list[Any]) -> Any:
    if written[0] in "\"'":
        return written[1:-1]
    if re.fullmatch(r"-?\d[\d,_]{0,30}(?:\.\d+)?", written):
        if _GOES_ON.match(rest):
            return UNKNOWN
        digits = re.sub("[,_]", "", written)
        return float(digits) if "." in digits else int(digits)
    # Any other bare word most likely starts a phrase, as in "defaults to the current folder".
    return written if written in choices else _WORDS.get(written.lower(), UNKNOWN)


def _same(claim: object, actual: object) -> bool:
    if isinstance(actual, str) and not actual.strip():
        return True
    spelled = str(claim).lower()
    unescaped = spelled.replace("\\n", "\n").replace("\\t", "\t")
    return claim == actual or str(actual).lower() in (spelled, unescaped)
