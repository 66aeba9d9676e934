import pytest

from tests.testing.inner import run_pytest, write_pack

pytestmark = pytest.mark.slow

TOOLS = '''
import os
from datetime import date
from typing import Annotated
from uuid import UUID

from pydantic import BaseModel
from toolpen import ToolError, tool

Number = Annotated[int, "A number."]


class Tree(BaseModel):
    children: "list[Tree]"


@tool(read_only=True)
def breaks(number: Number) -> int:
    """Probe."""
    return [0][number // 100] if number >= 0 else 0


@tool(read_only=True)
def refuses(number: Number) -> int:
    """Probe.

    Raises:
        ValueError: The number is odd.
    """
    raise ValueError("odd") if number % 2 else ToolError("even")


@tool(read_only=True)
def oversteps(number: Number) -> int:
    """Probe."""
    return len(os.environ.get("HIDDEN", "")) if number > 5 else 0


@tool(read_only=True)
def rich(tree: Annotated[Tree, "A tree."], row: Annotated[tuple[date, UUID], "A row."]) -> int:
    """Probe."""
    assert not (tree.children and row[0].year and row[1].hex), "reached"
    return 0


@tool
def writes(number: Number) -> int:
    """Probe."""
    return 1 // number


@tool
def opted_in(number: Number) -> int:
    """Probe."""
    return 1 // number


@tool(read_only=True, network=["api.example"])
def remote(number: Number) -> int:
    """Probe."""
    return 1 // number


@tool(read_only=True, network=["staged.example"])
def staged(number: Number) -> int:
    """Probe."""
    return 1 // number
'''
CONFTEST = """
import pytest


@pytest.fixture(autouse=True)
def staged(request, toolpen_host):
    if request.node.name == "fuzz":
        toolpen_host("staged.example", lambda request: "ok")
"""
SETTINGS = "[tool.toolpen.tools.opted_in]\nfuzz = true\n[tool.toolpen.tools.add]\nfuzz = false\n"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    pack = write_pack(
        tmp_path_factory.mktemp("fuzz"), {"demo/tools.py": TOOLS, "conftest.py": CONFTEST}, SETTINGS
    )
    return run_pytest(pack, "--toolpen-fuzz").results


def test_a_failure_is_shrunk_and_printed_as_a_call(results):
    assert results["breaks::fuzz"].startswith("breaks(number=100)\nraised IndexError")
    assert "demo/tools.py:19: return [0]" in results["breaks::fuzz"]


def test_a_refusal_that_the_author_meant_is_no_failure(results):
    assert results["refuses::fuzz"] == "passed"


def test_the_guard_is_on(results):
    assert results["oversteps::fuzz"].startswith("oversteps(number=6)")
    assert 'env=["HIDDEN"]' in results["oversteps::fuzz"]


def test_tuples_formats_and_recursive_types_are_drawn(results):
    assert "rich(tree={'children': [{'children': []}]}, row=['" in results["rich::fuzz"]


def test_only_read_only_and_opted_in_tools_are_called(results):
    assert results["opted_in::fuzz"].startswith("opted_in(number=0)")
    assert not {"writes::fuzz", "add::fuzz"} & results.keys()


def test_a_tool_with_a_host_is_called_only_if_that_host_has_a_stand_in(results):
    assert results["staged::fuzz"].startswith("staged(number=0)")
    assert results["remote::fuzz"] == "skipped"
