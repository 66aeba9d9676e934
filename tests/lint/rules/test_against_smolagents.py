"""What `smolagents.tool` refuses or gets wrong is reported, and what it handles is no error."""

import importlib.util
import itertools
import textwrap
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lint.linting import fix_files, lint_files

PRELUDE = (
    "import datetime, enum, pathlib\nfrom typing import *\n"
    "from smolagents import tool\n\nDay = enum.Enum\n\n"
)
# With the JSON type that a model should be told.
FITTING = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "Any": "any",
    "'int'": "integer",
    "list": "array",
    "list[str]": "array",
    "List[dict]": "array",
    "tuple[int, str]": "array",
    "Tuple": "array",
    "dict": "object",
    "Dict[str, list[int]]": "object",
    "Optional[int]": "integer",
    "str | None": "string",
    "int | str": ["integer", "string"],
    "Literal['a', 'b']": "string",
    "Annotated[int, 'count']": "integer",
}
AWKWARD = {
    **dict.fromkeys(
        ("set[str]", "set", "tuple", "tuple[int, ...]", "Tuple[int]", "Sequence[int]", "Set"),
        "array",
    ),
    **dict.fromkeys(
        ("bytes", "pathlib.Path", "datetime.date", "Optional[datetime.date]", "Day"), "string"
    ),
    **dict.fromkeys(
        ("list[set[int]]", "Callable", "'Missing'", "Mapping[str, int]", "type[int]", None),
        "nothing",
    ),
}
TYPES = FITTING | AWKWARD
PLAIN_TEXTS = [
    "The {}.",
    "Its {}: in full.",
    "The {},\n        over two lines.",
    'A {}. (choices: ["a", "b"])',
]
ODD_TEXTS = [
    *(
        "",
        "The {}.\n        Format: short.",
        "The {}.\n        Range (inclusive): 1 to 9.",
        "The {}. Returns: none.",
    ),
    *(
        "The {}, as in\n        https://tides.example.",
        "A {}. (choices: [1, 2])",
        "A {}. (choices: a, b)",
    ),
    *(
        "The {}.\n\n        A second paragraph.",
        "The {},\n    level with the name.",
        "\n        The {}, below.",
    ),
]
PLAIN_HEADS = ["    {}: ", "    {} (any kind): "]
ODD_HEADS = [
    "    {} : ",
    "    - {}: ",
    "    {} (list(kind)): ",
    "    `{}`: ",
    "    {} - ",
    "    {} (kind) : ",
    None,
]
PLAIN_HEADINGS = ["Do it.\n\nArgs:", "Do it.\nArgs:", "Do it.\n\nAt length.\n\nArgs:\n"]
ODD_HEADINGS = [
    "Args:",
    "Do it.\n\nArguments:",
    "Do it.\n\nargs:",
    "Do it.\n\nArgs",
    "Do it.\n\nArgs: ",
    None,
]
PLAIN_ENDINGS = ["", "\n\nReturns:\n    The result.", "\nRaises:\n    ValueError: Never."]
ODD_ENDINGS = ["\n\nNote:\n    Mind this.", "\n\nMind this.", "\n    gone: No more."]


class Argument(NamedTuple):
    annotation: str | None
    head: str | None
    text: str


def mostly(plain, odd):
    return st.sampled_from([*plain] * (4 * len(odd) // len(plain) + 1) + [*odd])


ARGUMENTS = st.builds(
    Argument,
    mostly(FITTING, AWKWARD),
    mostly(PLAIN_HEADS, ODD_HEADS),
    mostly(PLAIN_TEXTS, ODD_TEXTS),
)
NUMBERS = itertools.count()


def source_of(arguments, heading, ending, returns):
    signature = ", ".join(
        f"{name}: {one.annotation}" if one.annotation else name for name, one in arguments.items()
    )
    entries = [
        one.head.format(name) + one.text.format(name) for name, one in arguments.items() if one.head
    ]
    docstring = (
        textwrap.indent("\n".join([heading, *entries]) + ending, "    ").lstrip()
        if heading
        else None
    )
    body = f"'''{docstring}\n    '''" if docstring else "pass"
    return (
        f"{PRELUDE}@tool\n"
        f"def subject({signature}){f' -> {returns}' if returns else ''}:\n    {body}\n"
    )


def made_by_smolagents(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception:
        return None
    return module.subject


def is_described_well(tool, arguments, ending):
    for name, argument in arguments.items():
        meant = " ".join(argument.text.format(name).partition(" (choices")[0].split())
        if not meant or (tool.inputs[name]["description"], tool.inputs[name]["type"]) != (
            meant,
            TYPES[argument.annotation],
        ):
            return False
    return "Mind this." not in ending or "Mind this." in tool.description


@settings(max_examples=300)
@given(
    st.dictionaries(st.sampled_from(["harbour", "day", "depth"]), ARGUMENTS, min_size=1),
    mostly(PLAIN_HEADINGS, ODD_HEADINGS),
    mostly(PLAIN_ENDINGS, ODD_ENDINGS),
    mostly(
        ["str", "list[int]", "None", "pathlib.Path", "int | str"], [None, "set[int]", "'Missing'"]
    ),
)
@pytest.mark.slow
def test_findings_follow_what_smolagents_does(
    tmp_path_factory, arguments, heading, ending, returns
):
    folder = tmp_path_factory.getbasetemp() / "smolagents" / str(next(NUMBERS))
    files = {"tools.py": source_of(arguments, heading, ending, returns)}
    findings = [finding for finding in lint_files(folder, files).findings if finding.code < "TP3"]
    has_error = any(finding.severity == "error" for finding in findings)

    tool = made_by_smolagents(folder / "tools.py")

    if tool is None:
        assert has_error, files["tools.py"]
    elif is_described_well(tool, arguments, ending):
        assert not has_error, files["tools.py"]
    else:
        assert findings, files["tools.py"]
    if any(finding.fix for finding in findings):
        fixed = fix_files(folder, files)
        assert fixed != files
        assert fix_files(folder, fixed) == fixed
        assert tool is None or made_by_smolagents(folder / "tools.py"), fixed["tools.py"]
