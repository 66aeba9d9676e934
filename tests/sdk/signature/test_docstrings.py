# ruff: noqa: E501
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpen_sdk.signature.docstrings import read_docstring

LAYOUTS = {
    "google": "Book.\n\n    Args:\n        day (str): The day.\n            Form: ISO.\n        seats: How many.\n\n    Returns:\n        A code.\n    ",
    "no blank lines": "Book.\nArgs:\n    day (str) : The day.\n        Form: ISO.\n    seats: How many.\nReturns:\n    A code.",
    "flat": "Book.\n\nArgs:\nday (str): The day.\n    Form: ISO.\nseats: How many.\n\nReturns:\nA code.",
    "bullets": "Book.\n\nParameters:\n- `day` (str): The day.\n  Form: ISO.\n- **seats**: How many.\n\nReturns: A code.",
    "tabs and CRLF": "Book.\r\n\r\n\tArgs:\r\n\t\tday (str): The day.\r\n\t\t\tForm: ISO.\r\n\t\tseats: How many.\r\n\tReturns: A code.",
    "text on the next line": "Book.\n\nArgs:\n  day (str):\n    The day.\n    Form: ISO.\n  seats:\n    How many.\nReturns: A code.",
    "Returns among the entries": "Book.\n\nArgs:\n  day (str): The day.\n    Form: ISO.\n  seats: How many.\n  Returns:\n    A code.",
    "numpy": "Book.\n\nParameters\n----------\nday : str\n    The day.\n    Form: ISO.\nseats\n    How many.\n\nReturns\n-------\nA code.",
    "sphinx": "Book.\n\n:param day: The day.\n    Form: ISO.\n:type day: str\n:param seats: How many.\n:returns: A code.",
    "typed sphinx": "Book.\n\n:param str day: The day.\n    Form: ISO.\n:param seats: How many.\n:returns: A code.",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_reading(text):
    docstring = read_docstring(text)
    entries = [(entry.name, entry.type_name, entry.description) for entry in docstring.parameters]
    assert entries == [("day", "str", "The day.\nForm: ISO."), ("seats", None, "How many.")]
    assert docstring.summary == "Book."
    assert "A code." in docstring.description
    assert "day" not in docstring.description
    assert not docstring.problems


def test_a_parameter_may_be_named_like_a_heading():
    docstring = read_docstring(
        "Run.\n\nArgs:\n    args: Words.\n    notes:\n        Remarks.\n    returns: Goods."
    )
    assert [entry.name for entry in docstring.parameters] == ["args", "notes", "returns"]


def test_an_example_in_a_fence_is_no_section():
    docstring = read_docstring("Show.\n\n```\nArgs:\n    fake: No.\n```\n\nArgs:\n    real: Yes.")
    assert [entry.name for entry in docstring.parameters] == ["real"]
    assert "fake: No." in docstring.description


@pytest.mark.parametrize(
    ("entry", "default"),
    [
        ("n: Count. Defaults to 5.", "5"),
        ("n: Rate (default: 0.5)", "0.5"),
        ("n (str, default 'a b'): X.", "'a b'"),
    ],
)
def test_a_documented_default_is_read(entry, default):
    assert read_docstring(f"Do.\n\nArgs:\n    {entry}").parameters[0].default == default


def test_a_line_that_is_no_entry_is_reported_and_kept():
    docstring = read_docstring("Do.\n\nArgs:\n    all are optional\n    n: Count.")
    assert [problem.line for problem in docstring.problems] == [3]
    assert "all are optional" in docstring.description


PIECES = [
    "Args:",
    "Returns:",
    "Parameters",
    "-----",
    "Note:",
    "",
    "a: W",
    "b (int): W",
    "W",
    ":param c: W",
    "d : W",
]
PIECES += ["- e: W", ":raises W: W", "```", "Args: f: W", "https://W"]


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(st.sampled_from(["", " ", "    ", "        "]), st.sampled_from(PIECES)),
        max_size=14,
    )
)
def test_no_word_is_lost_whatever_the_layout(lines):
    text = "\n".join(
        indent + piece.replace("W", f"word{index}x") for index, (indent, piece) in enumerate(lines)
    )
    docstring = read_docstring(text)
    entries = [
        f"{entry.name} {entry.type_name} {entry.description}" for entry in docstring.parameters
    ]
    assert set(re.findall(r"word\d+x", text)) == set(
        re.findall(r"word\d+x", " ".join([docstring.description, *entries]))
    )
