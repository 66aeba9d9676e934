import asyncio
import contextlib
import json
import os
import select
import signal
import subprocess
import sys

import httpx
import pytest
from mcp import Client, StdioServerParameters

from tests.support.command import toolpen
from tests.support.needs import need_executor
from tests.support.packs import built_pack
from toolpen import MCPClient, ToolpenError

TOOLS = '''
import datetime, os
from typing import Annotated, TypedDict
from toolpen import tool

class Who(TypedDict):
    user: int
    key: str

@tool(read_only=True)
def next_day(day: datetime.date) -> datetime.date:
    """Give the next day.

    Args:
        day: A day.
    """
    print("noise")
    return day + datetime.timedelta(1)

@tool(imports=["os"], secrets=["KEY"])
def who() -> Who:
    """Tell who runs."""
    return {"user": os.getuid(), "key": os.environ["KEY"]}

@tool(approval=True)
def wipe() -> str:
    """Wipe."""
    return "wiped"

@tool
def odd(fail: Annotated[bool, "Whether to fail."]) -> str:
    """Give the name of an oddly encoded file."""
    if fail:
        raise ValueError(chr(0xDC80))
    return chr(0xDC80)
'''
TOKEN = "a-token-of-some-length"


def command(executor, *options):
    image = built_pack({"tools.py": TOOLS})
    return [
        "-m",
        "toolpen",
        "serve",
        str(image),
        "--executor",
        executor,
        "--secret",
        "KEY",
        *options,
    ]


@contextlib.contextmanager
def serving(*options, **environment):
    arguments = [sys.executable, *command("local", "--http", "0", *options)]
    with subprocess.Popen(
        arguments,
        env={**os.environ, "KEY": "hunter22", **environment},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving at")).split()[-1]
        finally:
            server.terminate()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_calls_tools_in_their_cells_over_stdio(mode):
    need_executor("sandbox")
    server = StdioServerParameters(
        command=sys.executable, args=command("sandbox"), env={**os.environ, "KEY": "hunter22"}
    )

    async def talk():
        async with Client(server, mode=mode) as client:
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            calls = [
                ("next_day", {"day": "2031-02-28"}),
                ("who", {}),
                ("next_day", {"day": 5}),
                ("wipe", {}),
            ]
            return listed, [await client.call_tool(*call) for call in calls]

    listed, (day, who, wrong, wipe) = asyncio.run(talk())
    assert listed["next_day"].annotations.read_only_hint is True
    assert listed["who"].output_schema["required"] == ["user", "key"]
    assert day.structured_content == {"result": "2031-03-01"}
    assert who.structured_content["user"] == 65532
    assert "hunter22" not in who.model_dump_json()
    assert (wrong.is_error, "`day` must be a date" in wrong.content[0].text) == (True, True)
    assert (wipe.is_error, "not approved" in wipe.content[0].text) == (True, True)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_stdio_outlives_text_that_is_no_unicode_and_ends_cleanly_on_a_signal(ending, code):
    with subprocess.Popen(
        [sys.executable, *command("local")],
        env={**os.environ, "KEY": "hunter22"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A shell's background job ignores it.
    ) as server:

        def send(method, **more):
            os.write(
                server.stdin.fileno(),
                json.dumps({"jsonrpc": "2.0", "method": method, **more}).encode() + b"\n",
            )
            if "id" not in more:
                return None
            assert select.select([server.stdout], [], [], 120)[0]
            return json.loads(server.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        send(
            "initialize",
            id=1,
            params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        send("notifications/initialized")
        for fail in (False, True):
            assert send(
                "tools/call", id=2 + fail, params={"name": "odd", "arguments": {"fail": fail}}
            )["isError"]
        server.send_signal(ending)
        assert server.wait(60) == code
        assert b"Traceback" not in server.stderr.read()


def test_http_demands_the_token():
    with serving("--approve", "wipe", TOOLPEN_SERVE_TOKEN=TOKEN) as url:
        assert (
            httpx.post(url, json={}, headers={"Authorization": "Bearer wrong"}).status_code == 401
        )
        assert httpx.get(url.replace("/mcp", "/healthz")).status_code == 200
        with pytest.raises(ToolpenError, match="Cannot use the MCP server"):
            MCPClient(url)
        with MCPClient({"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}) as tools:
            assert {tool.name: tool for tool in tools}["wipe"]() == "wiped"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({"TOOLPEN_SERVE_TOKEN": ""}, "at least 16")],
)
def test_other_addresses_need_a_real_token(environment, expected):
    done = toolpen("serve", "never-opened.oci.tar", "--http", "0.0.0.0:0", env=environment)
    assert (done.returncode, expected in done.stderr) == (2, True)
