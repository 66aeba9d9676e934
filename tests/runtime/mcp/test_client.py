import json
import socket
import sys
import threading
from types import ModuleType

import pytest

from tests.support.needs import need_module
from tests.support.providers import Provider, Status
from tests.support.scripts import answer, call
from toolpen import (
    CodeAgent,
    MCPClient,
    ToolArgumentError,
    ToolCallingAgent,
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
# Answers each request from a table: by its method and any cursor.
CANNED = """
import json, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
answers = {"initialize": {**hello, "serverInfo": {"name": "s", "version": "1"}}}
answers |= json.loads(sys.argv[1])
for message in map(json.loads, sys.stdin):
    cursor = message.get("params", {}).get("cursor")
    key = message["method"] if cursor is None else f"cursor {cursor}"
    unknown = {"error": {"code": -32601, "message": "unknown"}}
    body = {"result": answers[key]} if key in answers else unknown
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
"""
need_module("mcp")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*sandbox")]


def canned(answers):
    return {"command": sys.executable, "args": ["-S", "-c", CANNED, json.dumps(answers)]}


def page(name, cursor=None, **schema):
    tool = {"name": name, "inputSchema": {"type": "object", **schema}}
    return {"tools": [tool], "nextCursor": cursor}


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


@pytest.mark.parametrize(
    ("second", "names"),
    [({"cursor ": page("b")}, ["a", "b"]), ({"cursor ": page("a", "")}, ["a"]), ({}, ["a"])],
    ids=["a cursor", "the start again", "refused"],
)
def test_an_empty_cursor_is_followed_unless_the_server_meant_the_end(second, names):
    with MCPClient(canned({"tools/list": page("a", ""), **second})) as tools:
        assert [tool.name for tool in tools] == names


def test_text_and_images_beside_structured_content_reach_the_model():
    image = {"type": "image", "data": "cGljdHVyZQ==", "mimeType": "image/jpeg"}
    content = [{"type": "text", "text": "Open at nine."}, image]
    result = {"content": content, "structuredContent": {"file": "note.txt"}}
    with MCPClient(canned({"tools/list": page("read"), "tools/call": result})) as tools:
        agent = ToolCallingAgent(tools, ScriptedModel([call("read"), answer(1)]))
        agent.run("Read.")

    seen = agent.logs[0].observations
    assert all(part in seen for part in ("note.txt", "Open at nine.", "is an image"))
    assert list(agent.state.values()) == [b"picture"]


def test_the_parameters_of_a_root_union_can_be_passed_and_hints_can_be_added():
    branches = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]
    result = {"content": [{"type": "text", "text": text} for text in "xy"]}
    server = canned({"tools/list": page("find", oneOf=branches), "tools/call": result})
    with MCPClient(server, hints={"find": {"sends": True}}) as [find]:
        assert (find(b="1"), find.hints.sends, find.spec.parallel) == ("x\ny", True, True)
        with pytest.raises(ToolArgumentError):
            find(a="1", b="2")
    with pytest.raises(ToolpenError, match="Did you mean `find`"):
        MCPClient(server, hints={"fnd": {"sends": True}})


def test_a_server_on_the_older_sse_transport_works():
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("old")
    server.tool(name="hello")(lambda: "Hello.")
    web = uvicorn.Server(uvicorn.Config(server.sse_app(), log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=web.run, args=([listening],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/sse"
        with MCPClient({"type": "sse", "url": url}) as [hello]:
            assert hello() == "Hello."
        web.should_exit = True
        thread.join(30)


def test_version_1_of_the_sdk_is_refused_with_the_version_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", ModuleType("mcp"))

    with pytest.raises(ToolpenError, match=r'pip install "mcp>=2\.4"'):
        MCPClient({"command": "server"})
