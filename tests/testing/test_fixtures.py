import pytest

from tests.support.needs import need_executor
from tests.testing.inner import run_pytest, write_pack

pytestmark = pytest.mark.slow

TOOLS = '''
import json
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from toolpen import tool

OUT = Path("/out/reports")


@dataclass
class Report:
    day: date
    rate: float
    in_cell: bool


@tool(
    imports=["os", "pathlib", "urllib"], network=["rates.example"],
    secrets=["RATES_TOKEN"], files={"/out": "rw"}
)
def report(day: Annotated[date, "The day."]) -> Report:
    """Fetch a rate and note it."""
    request = urllib.request.Request(
        f"https://rates.example/v1?day={day}", b'{"a": 1}', {"X-Token": os.environ["RATES_TOKEN"]}
    )
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            rate = json.load(response)["rate"]
    except urllib.error.HTTPError as error:
        error.close()  # From Python 3.14, one that is left open gives a warning.
        raise
    OUT.with_name("rate.txt").write_text(str(rate))
    return Report(day, rate, __file__.startswith("/opt/toolpen"))
'''
TESTS = """
from datetime import date

import pytest
from toolpen import ToolArgumentError, ToolCallingAgent, ToolError


def test_surroundings(toolpen_call, toolpen_host, toolpen_secret, toolpen_mount, pytestconfig):
    token, out = toolpen_secret("RATES_TOKEN"), toolpen_mount("/out")
    requests = toolpen_host("rates.example", lambda request: {"rate": 1.5})
    in_cell = bool(pytestconfig.option.toolpen_executor)

    expected = {"day": date(2030, 1, 31), "rate": 1.5, "in_cell": in_cell}
    assert toolpen_call("report", day="2030-01-31") == expected
    [sent] = requests
    assert (sent.method, sent.path, sent.json()) == ("POST", "/v1", {"a": 1})
    assert sent.query == {"day": "2030-01-31"}
    assert sent.headers["x-token"] == token
    assert (out / "rate.txt").read_text() == "1.5"

    with pytest.raises(ToolArgumentError, match="day"):
        toolpen_call("report", day="soon")
    toolpen_host("rates.example", lambda request: (503, "busy"))
    with pytest.raises(ToolError, match="503"):
        toolpen_call("report", day="2030-01-31")


def test_agent(toolpen_tools, toolpen_model):
    model = toolpen_model(
        {"name": "add", "arguments": {"a": 20, "b": 22}},
        {"name": "final_answer", "arguments": {"answer": "done"}}
    )

    assert ToolCallingAgent(toolpen_tools, model).run("Add.") == "done"
    assert model.requests[-1]["messages"][-1]["content"].startswith("42")


def test_mistaken_handler(toolpen_call, toolpen_host, toolpen_secret):
    toolpen_secret("RATES_TOKEN")
    toolpen_host("rates.example", lambda request: pytest.fail("the handler's own complaint"))
    with pytest.raises(ToolError):
        toolpen_call("report", day="2030-01-31")


def test_mistyped_host(toolpen_host): toolpen_host("rate.example", None)
def test_mistyped_secret(toolpen_secret): toolpen_secret("RATE_TOKEN")
def test_mistyped_folder(toolpen_mount): toolpen_mount("/outs")
def test_mistyped_tool(toolpen_call): toolpen_call("reports")
"""


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return write_pack(
        tmp_path_factory.mktemp("fixtures"), {"demo/tools.py": TOOLS, "tests/test_tools.py": TESTS}
    )


@pytest.fixture(scope="module")
def results(pack):
    return run_pytest(pack, "tests", "-W", "error").results


def test_a_tool_gets_its_secret_host_and_folder(results):
    assert results["test_surroundings"] == "passed"


def test_a_scripted_agent_calls_the_packs_tools(results):
    assert results["test_agent"] == "passed"


def test_a_failure_in_a_handler_fails_the_test(results):
    assert "the handler's own complaint" in results["test_mistaken_handler"]


@pytest.mark.parametrize(
    ("kind", "meant"),
    [("host", "rates.example"), ("secret", "RATES_TOKEN"), ("folder", "/out"), ("tool", "report")],
)
def test_a_mistyped_name_gets_the_nearest_right_one(results, kind, meant):
    assert f"Did you mean `{meant}`?" in results[f"test_mistyped_{kind}"]


@pytest.mark.parametrize("executor", ["docker", "sandbox"])
def test_the_same_tests_pass_against_the_image(pack, executor):
    need_executor(executor)
    run = run_pytest(pack, "tests", "--toolpen-executor", executor, "-k", "surroundings or agent")

    assert run.results == {"test_surroundings": "passed", "test_agent": "passed"}
