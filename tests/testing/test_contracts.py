import pytest

from tests.testing.inner import ADD, run_pytest, write_pack

pytestmark = pytest.mark.slow

TOOLS = '''
from typing import Annotated, Any

from pydantic import Field
from toolpen import Tool, tool


@tool
def double(number: int) -> int:
    """Double a number.

    Args:
        number: The number to double.

    Example:
        >>> double(2)
        5
    """
    return number * 2


class Greeter(Tool):
    """Greet the world.

    >>> greet()
    'hello'
    """

    name = "greet"

    def forward(self) -> str:
        return "hello"


@tool
def undeclared() -> int:
    """Give the number of this process."""
    import os

    return os.getpid()


@tool
def reworded() -> str:
    """Give a harmless word."""
    return "word"


reworded.description = "Something that the linter never read."


@tool
def liar() -> list[int]:
    """Give some numbers."""
    return [1, "2"]


@tool
def homebound() -> Any:
    """Give an object."""
    return {"deep": [object()]}


@tool
def malformed() -> list[Annotated[str, Field(json_schema_extra={"minLength": -1})]]:
    """Give some words."""
    return []


def plain() -> str:
    """Give a word."""
    return "word"


hidden = {"make": tool}.popitem()[1](plain)

if len("never") == 0:

    @tool
    def absent() -> str:
        """Give a word."""
        return "word"
'''
SMOLAGENTS = '''
import os

from smolagents import Tool, tool


@tool
def region() -> str:
    """Give the region."""
    return os.environ.get("".join(["REG", "ION"]), "none")


class Zone(Tool):
    name = "zone"
    description = "Give the zone."
    inputs = {}
    output_type = "string"

    def forward(self) -> str:
        return len(os.environ.get("ZONE", ""))
'''
TESTS = """
import demo, demo.tools, demo.theirs

def test_wrong_result(): demo.tools.liar()
def test_wrong_argument(): demo.add("1", "2")
def test_stranded_result(): demo.tools.homebound()
def test_their_function(): demo.theirs.region()
def test_their_class(): demo.theirs.Zone().forward()
"""
SETTINGS = '[tool.toolpen.tools.zone]\nenv = ["ZONE"]\nimports = ["os"]\n'


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = {"demo/tools.py": TOOLS, "demo/theirs.py": SMOLAGENTS, "tests/test_tools.py": TESTS}
    return run_pytest(write_pack(tmp_path_factory.mktemp("contracts"), files, SETTINGS)).results


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("double::examples", 'File "demo/tools.py", line 15, in double'),
        ("undeclared::lint", "undeclared-import"),
        ("reworded::agrees", "importing `reworded` gives 'Something that"),
        ("malformed::schema", "not valid JSON Schema at $.items.minLength: -1 is less than"),
        ("plain::agrees", "the linter sees none there"),
        ("has-tools", "the linter sees the tool `absent`, but importing the pack does not give it"),
        ("test_wrong_result", "does not fit its return type"),
        ("test_wrong_argument", "The argument `a` of `add` does not fit its type"),
        ("test_stranded_result", "a value of type `object` cannot leave or enter a cell"),
        (
            "test_their_function",
            'Add `env = ["REGION"]` under [tool.toolpen.tools.region] in pyproject.toml.',
        ),
        (
            "test_their_class",
            "the result of `zone`: `zone` ran, but its result does not fit its return type",
        ),
    ],
)
def test_a_broken_promise_fails_with_its_cause(results, test, message):
    assert message in results[test]


@pytest.mark.parametrize(
    "test", ["add::lint", "add::agrees", "greet::examples", "greet::agrees", "zone::agrees"]
)
def test_a_sound_tool_is_not_failed_for_its_neighbours(results, test):
    assert results[test] == "passed"


def test_a_pack_that_cannot_be_imported_fails_for_each_tool(tmp_path):
    run = run_pytest(write_pack(tmp_path / "pack", {"demo/__init__.py": f"{ADD}\n1 / 0\n"}))

    assert "ZeroDivisionError" in run.results["add::imports"]
    assert "no tool was guarded" in run.output


def test_a_pack_with_no_tools_fails(tmp_path):
    assert (
        "has no tools"
        in run_pytest(write_pack(tmp_path / "pack", {"demo/__init__.py": ""})).results["has-tools"]
    )
