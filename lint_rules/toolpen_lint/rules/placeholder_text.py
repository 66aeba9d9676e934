from __future__ import annotations

import re

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule

_PLACEHOLDER = re.compile(
    # "TODO" alone is also a word that tools for tasks and for code use in earnest.
    r"(?:^|[.(#]\s*)(?:TODO|FIXME|TBD|XXX)\b"
    r"(?![,/|]|[ -](?:items?|lists?|apps?|comments?|entr|files?"
    r"|markers?|notes?|tasks?|or\b))"
    r"|\b_(?:summary|description|type)_\b|[\[<](?:summary|description)[\]>]$|(?i:lorem ipsum)"
    r"|^(?i:todo|tbd|\.\.\.|\?+|xxx+|placeholder|docstring|description here"
    r"|(?:add|insert|your) (?:a )?(?:tool )?description(?: here)?)\.?$"
    r"|^Clear description for what this tool is useful for"
    r"|^Description of the argument\.?$|^Docstring for \w+$"
)
_SIGNS = re.compile("TODO|FIXME|TBD|XXX|xxx|_type_|summary|escription|psum|PSUM|Docstring")
_EXAMPLE = '''
    @tool
    def tide(harbour: str) -> str:
        """Give the time of high tide.

        Args:
            harbour: %s
        """
    '''


def _is_placeholder(text: str) -> bool:
    # Most texts are long and hold none of these, which spares them the search.
    is_likely = len(text) < 40 or _SIGNS.search(text) is not None
    return is_likely and _PLACEHOLDER.search(text) is not None


class PlaceholderText(Rule):
    """A description is a placeholder, such as "TODO" or an editor's `_description_`.

    The model is shown it as if it were meant. It is an error for toolpen and smolagents, whose
    tools must describe everything.
    """

    code = "TP210"
    severity = Severity.ERROR
    examples = (Bad(_EXAMPLE % "_description_", line=6), Good(_EXAMPLE % "Name of the harbour."))

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        documentation = self.tool.documentation
        texts = list(documentation.parameter_texts)
        if documentation.source and documentation.written:
            lines = documentation.written.lines or [""]
            first = next((index for index, line in enumerate(lines) if line), 0)
            summary = documentation.written.summary or lines[first]
            texts.append(documentation.source._replace(text=summary, line=first))
        if documentation.stated and documentation.stated is not documentation.source:
            texts.append(documentation.stated)
        is_refused = documentation.are_entries_required
        for text in texts:
            if _is_placeholder(text.text.strip()):
                self.report(
                    text.place,
                    f"the description of `{text.about or self.tool.name}` is a placeholder",
                    help="write what the model needs to know",
                    severity=Severity.ERROR if is_refused else Severity.WARNING,
                )
