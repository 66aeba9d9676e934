"""Writing a docstring from other people's text, so that it is read back as it was given."""

import textwrap
from collections.abc import Mapping

from toolpen_sdk.signature.docstrings import read_docstring
from toolpen_sdk.text import printable
from toolpen_templates.rendering import LINE_LENGTH

_STEP = "    "


def docstring(
    description: str,
    parameters: Mapping[str, str],
    returns: str = "",
    *,
    example: str = "",
    indent: int = 4,
) -> str:
    """Return a Google-style docstring as source, quotes included, for a line with that indent."""
    sections = []
    if parameters:
        entries = [_entry(f"{name}: {text}", indent) for name, text in parameters.items()]
        sections.append("\n".join(["Args:", *entries]))
    if returns:
        sections.append(f"Returns:\n{_entry(returns, indent)}")
    if example:
        sections.append(f"Example:\n{textwrap.indent(f'>>> {example}', _STEP)}")
    text = "\n\n".join([_prose(description), *sections])
    source = printable(text.replace("\\", "\\\\")).replace('"""', '\\"\\"\\"')
    if "\n" not in source and not source.endswith('"'):
        return f'"""{source}"""'
    margin = " " * indent
    return textwrap.indent(f'"""{source}\n"""', margin).removeprefix(margin)


def _prose(description: str) -> str:
    """Keep a description's lines, unless they would be taken for sections or examples."""
    text = "\n".join(line.rstrip() for line in description.strip().splitlines())
    reading = read_docstring(f"{text}\n\nArgs:\n{_STEP}probe: Text.")
    names = [entry.name for entry in reading.parameters]
    is_plain = names == ["probe"] and len(reading.sections) == 1
    if is_plain and reading.summary and not reading.problems and ">>>" not in text:
        return text
    line = " ".join(text.split())
    return line if read_docstring(line).summary and not line.startswith(">>>") else f"({line})"


def _entry(text: str, indent: int) -> str:
    lines = textwrap.wrap(
        " ".join(text.split()),
        LINE_LENGTH - indent,
        initial_indent=_STEP,
        subsequent_indent=_STEP * 2,
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A line that begins with a prompt would be run as an example.
    return "\n".join(lines).replace(f"\n{_STEP * 2}>>>", " >>>")
