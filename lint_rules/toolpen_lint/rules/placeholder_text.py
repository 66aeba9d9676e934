from __future__ import annotations

import re
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_PLACEHOLDER = re.compile(
    # "TODO" alone is also a word that tools for tasks and for code use in earnest.
    r"(?:^|[.(#]\s*)(?:TODO|FIXME|TBD|XXX)\b"
    r"(?![,/|]|[ -](?:items?|lists?|apps?|comments?|entr|files?|markers?|notes?|tasks?|or\b))"
    r"|\b_(?:summary|description|type)_\b|[\[<](?:summary|description)[\]>]$|(?i:lorem ipsum)"
    r"|^(?i:todo|tbd|\.\.\.|\?+|xxx+|placeholder|docstring|description here"
    r"|(?:add|insert|your) (?:a )?(?:tool )?description(?: here)?)\.?$"
    r"|^Clear description for what this tool is useful for|^Description of the argument\.?$|^Docstring for \w+$"
)
_SIGNS = (
    "TODO",
    "FIXME",
    "TBD",
    "XXX",
    "xxx",
    "_type_",
    "summary",
    "escription",
    "psum",
    "PSUM",
    "Docstring",
)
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
    is_likely = len(text) < 40 or any(word in text for word in _SIGNS)
    return is_likely and _PLACEHOLDER.search(text) is not None


class PlaceholderText(Rule):
    """A description is a placeholder, such as "TODO" or an editor's `_description_`.

    The model is shown it as if it were meant. It is an error for toolpen and smolagents, whose tools must describe
    everything.
    """

    code = "TP210"
    severity = Severity.ERROR
    examples = (Bad(_EXAMPLE % "_description_", line=6), Good(_EXAMPLE % "Name of the harbour."))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation = tool.documentation
        texts = list(documentation.parameter_texts)
        if documentation.source and documentation.written:
            lines = documentation.written.lines or [""]
            first = next((index for index, line in enumerate(lines) if line), 0)
            texts.append(
                documentation.source._replace(
                    text=documentation.written.summary or lines[first], line=first
                )
            )
        if documentation.stated and documentation.stated is not documentation.source:
            texts.append(documentation.stated)
        is_refused = "undocumented-argument" in tool.dialect.refuses(tool)
        for text in texts:
            if _is_placeholder(text.text.strip()):
                yield self.finding(
                    text.place,
                    f"the description of `{text.about or tool.name}` is a placeholder",
                    help="write what the model needs to know",
                    severity=Severity.ERROR if is_refused else Severity.WARNING,
                )
