import sys

import pytest

from tests.support.providers import Provider, Status
from toolpen import (
    CodeAgent,
    MCPClient,
    ToolArgumentError,
    ToolDefinitionError,
    ToolError,
    ToolpenError,
)
from toolpen.testing import ScriptedModel

SERVER = '''
import asyncio
from typing import Annotated
from mcp.server.mcpserver import MCPServer
from pydantic import Field

server = MCPServer("shop")

@server.tool(name="get-prices")
def prices(start: Annotated[int, Field(validation_alias="from")]) -> list[int]:
    """List prices."""
    return [start, start + 1]

@server.tool()
def fail() -> str:
    """Fail."""
    raise ValueError("no")

@server.tool()
async def hang() -> str:
    """Hang."""
    await asyncio.sleep(600)

@server.tool()
def odd(x: Annotated[int, Field(json_schema_extra={"minimum": "low"})]) -> int:
    """Have a broken schema."""

server.run()
'''
PARAMETERS = {"command": sys.executable, "args": ["-c", SERVER]}
pytestmark = pytest.mark.filterwarnings("ignore:.*sandbox")


@pytest.fixture(scope="module")
def tools():
    with pytest.warns(UserWarning, match="'odd'.*left out"):
        client = MCPClient(PARAMETERS)
    with client as tools:
        yield {tool.name: tool for tool in tools}
    with pytest.raises(ToolError, match="disconnected"):
        tools[0](1)


def test_a_tool_with_a_broken_schema_is_left_out_and_the_others_are_kept(tools):
    assert list(tools) == ["get_prices", "fail", "hang"]


def test_the_models_code_calls_a_servers_tools_by_python_names(tools):
    model = ScriptedModel(["final_answer(sum(get_prices(from_=20)))"])
    with CodeAgent(list(tools.values()), model, executor_type="local") as agent:
        assert agent.run("Add the prices.") == 41


def test_bad_arguments_and_failures_are_told_apart(tools):
    with pytest.raises(ToolArgumentError, match="must be an integer"):
        tools["get_prices"]("many")
    with pytest.raises(ToolError, match="`fail` failed"):
        tools["fail"]()


def test_a_steps_time_limit_ends_the_call_but_not_the_connection(tools):
    from toolpen import open_executor

    with open_executor("local", tools=list(tools.values()), timeout=1) as executor:
        assert "time" in executor.run("hang()").error
    assert tools["get_prices"](1) == [1, 2]


def test_two_tools_of_one_name_are_a_plain_error():
    twins = SERVER.replace("@server.tool()\ndef fail", '@server.tool(name="get.prices")\ndef fail')

    with pytest.raises(ToolDefinitionError, match="come to the name `get_prices`"):
        MCPClient({**PARAMETERS, "args": ["-c", twins]})


def test_a_server_that_wants_a_token_is_said_to():
    with (
        Provider(lambda body: Status(401)) as server,
        pytest.raises(ToolpenError, match="wants a token") as caught,
    ):
        MCPClient(f"{server.url}/chat/completions?key=hunter22")
    assert "hunter22" not in str(caught.value)


@pytest.mark.parametrize(
    "server",
    [
        {"command": "no-such-program", "args": ["hunter22"]},
        {"command": sys.executable, "args": ["-c", ""]},
        {},
        None,
        "serve --key hunter22",
        {"command": sys.executable, "arguments": ["hunter22"]},
    ],
)
def test_a_server_that_cannot_be_used_is_named_without_its_arguments(server):
    with pytest.raises(ToolpenError, match="Cannot use the MCP server") as caught:
        MCPClient(server)
    assert "hunter22" not in str(caught.value)
