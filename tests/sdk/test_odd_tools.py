"""Legal tools that are written in uncommon ways."""

from __future__ import annotations

import asyncio
import functools
import sys
from datetime import date
from typing import TypedDict

import pytest

from toolpen import Tool, ToolArgumentError, ToolResultError, tool


def described(docstring):
    def t(a: int, b: int | None = None) -> str: ...

    t.__doc__ = docstring
    return [part["description"] for part in tool(t).input_schema["properties"].values()]


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        ("Do.\n\nArgs:\n  a: A.\n     Form: ISO.\n      b: B.", ["A.\nForm: ISO.", "B."]),
        ("Do.\n\nArgs:\n  a: A.\n    b: is its twin.\n  b: B.", ["A.\nb: is its twin.", "B."]),
        ("Do.\n\nParameters\n---\na : int\n    A.\n  b : int\n    B.", ["A.", "B."]),
        ("Do.\n\nArgs:\n  a: A.\n  b: B.\n  a: More.", ["A.\nMore.", "B."]),
        (
            "Do.\n\nArgs:\n  a (int, in metres): A.\n  b (int or None, optional): B.",
            ["A. (int, in metres)", "B."],
        ),
        (
            "Do.\n\nArgs:\n  a (list of int): A.\n  b (int, default: all): B.",
            ["A.", "B. (default: all)"],
        ),
        (
            "Do.\n\nParameters\n---\na: the first one\nb : int, default None\n    B.",
            ["the first one", "B."],
        ),
        (
            "Do.\n\n    Args:\n        a: Split at '\n'.\n        b: B.\n    ",
            ["Split at '\n'.", "B."],
        ),
    ],
)
def test_an_untidy_entry_reaches_its_parameter_whole(docstring, expected):
    assert described(docstring) == expected


def add(a: int, b: int = 2, *, key: str = "") -> str:
    """Add.

    Args:
        a: One.
        b: Another.
        key: The key.
    """
    return f"{a + b}{key}"


def test_a_wrapper_that_takes_no_names_gets_its_arguments_by_position():
    wrapper = functools.wraps(add)(lambda *args, key="": add(*args, key=key))
    assert tool(wrapper).invoke({"a": 1, "key": "k"}) == "3k"


def test_what_a_partial_fixed_is_kept_from_the_model():
    t = tool(functools.partial(add, key="hunter2"))
    assert "hunter2" not in str(t.spec)
    assert t.invoke({"a": 1}) == "3hunter2"
    with pytest.raises(ToolArgumentError, match="key"):
        t.invoke({"a": 1, "key": "mine"})


def test_a_tool_made_from_a_tool_keeps_its_grants_and_approval():
    t = tool(tool(add, approval=True, network=["a.example"]), name="plus")
    assert (t.name, t.spec.approval, t.grants.network) == ("plus", True, ("a.example",))


def today() -> date:
    """Give the day."""


def test_a_local_of_the_caller_hides_no_global_of_the_function():
    assert (lambda date: tool(today))(3).output_schema["format"] == "date"


def test_a_result_of_local_postponed_types_is_checked():
    class Inner(TypedDict):
        count: int

    class Outer(TypedDict):
        inner: Inner

    counts = ["one", 1]

    @tool
    def t() -> Outer:
        """Count."""
        return {"inner": {"count": counts.pop()}}

    assert t.invoke({}) == {"inner": {"count": 1}}
    with pytest.raises(ToolResultError, match="count"):
        t.invoke({})


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is Python 3.12's")
def test_a_postponed_annotation_may_name_a_type_parameter():
    names = {"__name__": __name__}
    exec("def first[T](a: list[T]) -> T:\n 'Take.\\n\\n:param a: All.'\n return a[0]", names)
    assert tool(names["first"]).invoke({"a": [1]}) == 1


class Pay(Tool):
    name = "pay"
    description = "Pay a bill."

    def forward(self, cents: int) -> int:
        """Never call it twice.

        Args:
            cents: How much.
        """
        return cents


def test_the_summary_of_forward_is_kept_when_it_says_something_new():
    assert Pay().description == "Pay a bill.\n\nNever call it twice."


def test_an_override_inherits_the_docstring():
    class Tip(Pay):
        def forward(self, cents: int) -> int:
            return cents + 1

    assert Tip().input_schema == Pay().input_schema


def test_approval_counts_from_a_later_mixin_and_from_the_instance():
    class Risky:
        approval = True

    class Mixed(Pay, Risky): ...

    class Careful(Pay):
        def __init__(self):
            self.approval = True

    later = Pay()
    later.approval = True
    assert [one.spec.approval for one in (Mixed(), Careful(), later, Pay())] == [
        True,
        True,
        True,
        False,
    ]


def test_setup_may_call_the_tool_itself():
    class Warm(Pay):
        def setup(self):
            self.first = self(5)

    warm = Warm()
    assert (warm(1), warm.first) == (1, 5)


def test_an_async_setup_shares_its_loop_with_the_calls():
    class Client(Pay):
        async def setup(self):
            self.loop = asyncio.get_running_loop()

        async def forward(self) -> bool:
            return self.loop is asyncio.get_running_loop()

    assert asyncio.run(Client().ainvoke({}))


def test_null_is_read_as_a_smolagents_author_meant_it():
    class Search(Tool):
        name = "search"
        description = "Search."
        inputs = {
            "limit": {"type": "integer", "description": "How many.", "nullable": True},
            "site": {"type": "string", "description": "Where.", "required": False},
        }
        output_type = "string"

        def forward(self, limit: int = 5, site=None):
            return f"{limit} {site}"

    assert Search().invoke({"limit": None, "site": None}) == "5 None"
