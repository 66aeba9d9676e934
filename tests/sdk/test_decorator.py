# ruff: noqa: B008
import asyncio
import functools
import inspect
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Annotated

import pytest
from pydantic import Field

from toolpen import ToolArgumentError, ToolDefinitionError, ToolResultError, tool


@tool(
    name="plus",
    network=["Rates.Example"],
    secrets=["TOKEN"],
    timeout=2,
    approval=True,
    read_only=True,
)
def add(a: int, /, b: int = 2, *, c: int = 0) -> int:
    """Add numbers.

    Args:
        a: First.
        b: Second.
        c: Third.
    """
    return a + b + c


class Counter:
    def __init__(self, count):
        self.count = count

    @tool
    def bump(self, by: Annotated[int, "Step."]) -> int:
        """Count on."""
        self.count += by
        return self.count

    @tool
    @classmethod
    def kind(cls) -> str:
        """Name the class."""
        return cls.__name__

    @tool
    @staticmethod
    def twice(n: Annotated[int, "Number."]) -> int:
        """Double."""
        return 2 * n


def test_a_tool_is_still_the_function():
    assert add(1, c=4) == 7
    assert str(inspect.signature(add)) == "(a: int, /, b: int = 2, *, c: int = 0) -> int"
    assert (add.__name__, add.__doc__[:12]) == ("add", "Add numbers.")
    assert pickle.loads(pickle.dumps(add)) is add


def test_keywords_are_kept():
    assert (add.name, add.timeout, add.approval, add.hints.read_only) == ("plus", 2, True, True)
    assert (add.grants.network, add.grants.secrets) == (("rates.example",), ("TOKEN",))
    assert add.invoke({"a": 1, "c": 1}) == 4


def test_a_method_binds_to_each_instance():
    one, other = Counter(0), Counter(10)
    assert (one.bump.invoke({"by": 1}), other.bump(2), Counter.bump(one, 5)) == (1, 12, 6)
    assert list(one.bump.input_schema["properties"]) == ["by"]
    assert (Counter.kind.invoke({}), one.twice.invoke({"n": 4})) == ("Counter", 8)
    with pytest.raises(ToolDefinitionError, match="from an instance"):
        Counter.bump.invoke({"by": 1})


def test_partials_caches_and_callable_objects_become_tools():
    def scale(factor: int, n: Annotated[int, "Number."]) -> int:
        """Scale."""
        return factor * n

    class Negate:
        def __call__(self, n: Annotated[int, "Number."]) -> int:
            """Negate."""
            return -n

    assert tool(functools.partial(scale, 3)).invoke({"n": 2}) == 6
    assert tool(functools.cache(Negate().__call__), name="cached").invoke({"n": 2}) == -2
    assert tool(Negate(), name="negate").invoke({"n": 2}) == -2


def test_an_async_tool_keeps_its_loop_and_runs_under_another():
    @tool
    async def which_loop() -> int:
        """Name the loop."""
        return id(asyncio.get_running_loop())

    async def inside():
        return (
            which_loop.invoke({}),
            await which_loop.ainvoke({}),
            await which_loop(),
            id(asyncio.get_running_loop()),
        )

    blocking, awaited, direct, mine = asyncio.run(inside())
    assert blocking == which_loop.invoke({}) != mine
    assert awaited == direct == mine


def test_a_field_may_hold_the_default():
    @tool
    def page(
        size: int = Field(5, le=9, description="Size."),
        tags: list[str] = Field(default_factory=list, description="Tags."),
    ) -> str:
        """Page."""
        return f"{size} {tags}"

    assert page.invoke({}) == "5 []"
    assert page.input_schema["properties"]["size"] == {
        "type": "integer",
        "maximum": 9,
        "default": 5,
        "description": "Size.",
    }


def test_every_item_of_a_result_is_checked():
    @tool
    def numbers() -> list[int]:
        """List numbers."""
        return [1, 2, "three"]

    with pytest.raises(ToolResultError, match="item 2"):
        numbers.invoke({})


def test_an_error_lists_every_fault_with_its_remedy():
    with pytest.raises(ToolArgumentError) as caught:
        add.invoke({"b": "many", "cc": 1})
    assert str(caught.value).splitlines() == [
        "`plus` was not run. Correct its arguments and call it again:",
        '- `b` must be an integer, not "many"',
        "- `cc` is not a known parameter. Did you mean `c`?",
        "- `a` is missing: give an integer",
        "Its parameters are: a, b (optional), c (optional).",
    ]


@pytest.mark.parametrize(
    ("decorator", "header", "expected"),
    [
        ("tool", "(x) -> str", "parameter `x` has no type. Annotate it"),
        ("tool", "(*x: int) -> str", "parameter `x` is variadic"),
        ("tool", "(x: int, y: int) -> str", "parameter `y` is not described. Add `y:"),
        ("tool", "(x: 'Nowhere') -> str", "parameter `x` cannot be resolved"),
        ("tool", "(x: socket.socket) -> str", "parameter `x` has no JSON form"),
        ("tool", "(x: Callable[[], int]) -> str", "parameter `x` has no JSON form"),
        ("tool", "(x: int)", "no return type"),
        ("tool(name='a-b')", "(x: int) -> str", "its name must be"),
        ("tool(network='a.example')", "(x: int) -> str", "takes a list"),
        ("tool(network=['https://a.example'])", "(x: int) -> str", "no scheme"),
        ("tool(netwrok=[])", "(x: int) -> str", "Did you mean `network`"),
        ("tool(timeout=0)", "(x: int) -> str", "positive number"),
        ("tool('t')", "(x: int) -> str", "name='t'"),
    ],
)
def test_a_malformed_tool_fails_where_it_is_written(decorator, header, expected):
    source = f'\n@{decorator}\ndef t{header}:\n    """Do.\n\n    Args:\n        x: Thing.\n    """'
    with pytest.raises(ToolDefinitionError) as caught:
        exec(
            compile(source, "shop.py", "exec"),
            {"tool": tool, "socket": socket, "Callable": Callable},
        )
    assert str(caught.value).startswith("shop.py:2: ")
    assert expected in str(caught.value)


@pytest.mark.slow
def test_a_type_checker_sees_the_signature(tmp_path):
    (tmp_path / "use.py").write_text(
        "from toolpen_sdk.decorator import tool\n"
        "@tool(timeout=1)\ndef f(a: int) -> str: return ''\n"
        "class C:\n    @tool\n    def m(self, b: str) -> int: return 0\n"
        "x: int = f(1)\nC().m(2)\ny: int = C().m('b')\nf.invoke({})\n"
    )
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--no-error-summary",
        "--follow-imports=silent",
        "use.py",
    ]
    lines = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True
    ).stdout.splitlines()
    assert [(line.split(":")[1], line.split()[-1]) for line in lines] == [
        ("7", "[assignment]"),
        ("8", "[arg-type]"),
    ]
