from __future__ import annotations

import ast
import re

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type

_WORDS = {
    **dict.fromkeys(("str", "string", "text"), ("str",)),
    **dict.fromkeys(("int", "integer"), ("int",)),
    **dict.fromkeys(("bool", "boolean"), ("bool",)),
    **dict.fromkeys(("list", "array", "tuple", "set", "sequence"), ("list",)),
    **dict.fromkeys(("dict", "dictionary", "mapping"), ("dict",)),
    **dict.fromkeys(("none", "null", "optional", "required"), ()),
    "float": ("float",),
    "number": ("int", "float"),
}
_EXAMPLE = '''
    @tool
    def headlines(limit: int) -> str:
        """List the newest headlines.

        Args:
            limit (%s): How many to list.
        """
    '''


class DocumentedTypeMismatch(Rule):
    """The type in a parameter's entry contradicts its annotation.

    One of them is out of date, and a model that is shown both is told two things. Only plain types
    are compared.
    """

    code = "TP208"
    severity = Severity.WARNING
    examples = (Bad(_EXAMPLE % "str", line=6), Good(_EXAMPLE % "int"))

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        parameter = self.schema_parameter(node)
        if not parameter or not parameter.annotation:
            return
        entry = self.tool.documentation.entries.get(parameter.name)
        if entry and entry.type_name and _contradicts(entry.type_name, parameter.type):
            annotated = ast.unparse(parameter.annotation)
            self.report(
                self.tool.documentation.entry_place(entry),
                f"`{entry.name}` is documented as `{entry.type_name}`, but annotated `{annotated}`",
                help="correct the type here, or leave it out",
            )

    visit_AnnAssign = visit_Param


def _contradicts(documented: str, type_: Type) -> bool:
    text = documented.lower().replace("typing.", "").replace("`", "").strip()
    if wrapped := re.fullmatch(r"(?:optional|union)\[(.*)\]", text):
        text = wrapped[1]
    items = re.fullmatch(r"list(?: of |[\[(])(\w+?)s?[\])]?", text)
    while (outer := re.sub(r"[\[(][^\[\]()]*[\])]| of \w+", "", text)) != text:
        text = outer
    words, kinds = re.split(r"\s*(?:[|,/]|\bor\b)\s*", text.strip()), type_.plain_kinds()
    if kinds is None or not all(word in _WORDS for word in words):
        return False
    said = {kind for word in words for kind in _WORDS[word]}
    lists = [member for member in type_.members if member.kind == "list" and member.arguments]
    if items and len(lists) == 1:
        return _contradicts(items[1], lists[0].arguments[0])
    return bool(said) and not said & kinds
