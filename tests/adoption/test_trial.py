"""Adoption with a real import in a sandbox, and the pack that comes of it."""

import pytest

from tests.runtime.image.index import wheel
from tests.support.needs import need_any_sandbox
from tests.support.websites import website
from toolpen import load_pack
from toolpen.cli import main

pytestmark = pytest.mark.slow

TOOLS = '''
import os

from toolpen import Tool, tool
from words import shout


@tool
def loud(text: str) -> str:
    """Shout.

    Args:
        text: What to shout.
    """
    with open("suffix.txt") as file:
        return shout(text) + file.read() + os.getenv("ENDING", "")


@tool
def broken(text: NoSuchType) -> str:
    """Fail as soon as it is defined."""


@tool(timeout=len(""))
def refused() -> str:
    """Have an option that the decorator refuses."""


class Repeat(Tool):
    name = "repeat"

    def __init__(self, times):
        super().__init__()
        self.times = times

    def forward(self) -> str:
        """Repeat."""
        return "a" * self.times


class Live(Tool):
    name = "live"

    def __init__(self, connection):
        super().__init__()

    def forward(self) -> str:
        """Need an object that only the app has."""


def make_tools():
    @tool
    def inner() -> int:
        """Count."""
        return 7

    return [inner]


def start(connection):
    return CodeAgent([Repeat(times=3), Live(connection), *make_tools()]).run("Go.")


start(input())
'''

SERVER = """
import ipaddress, json, os, socket, sys, urllib.request

def greet():
    address = socket.getaddrinfo("names.example", 80)[0][4][0]
    assert ipaddress.ip_address(address).is_global
    name = urllib.request.urlopen("http://names.example/", timeout=20).read().decode()
    return os.environ["GREETING"] + sys.argv[1] + name

def main():
    for line in sys.stdin:
        request = json.loads(line)
        text = greet() if request["method"] == "tools/call" else ""
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
            "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": text}]},
        }.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.fixture(autouse=True)
def sandbox():
    need_any_sandbox()


def test_a_script_is_packed_and_no_tool_blocks_another(adopt, tmp_path):
    files = {
        "my app/the-agent.py": TOOLS,
        "my app/words.py": "def shout(text):\n    return text.upper()\n",
        "my app/suffix.txt": "!",
        "test_words.py": "def test_app():\n    import gradio\n",
    }
    made = adopt(files, executor="auto")

    assert sorted(made.config.left_out) == ["broken", "live", "refused"], made.output
    assert "NoSuchType" in made.config.left_out["broken"]
    assert "connection" in made.config.left_out["live"]
    assert str(tmp_path) not in made.text
    assert main(["build", str(made.root), "--output", str(tmp_path / "a.oci.tar")]) == 0
    with load_pack(tmp_path / "a.oci.tar") as pack:
        assert [pack["loud"]("hi"), pack["repeat"](), pack["inner"]()] == ["HI!", "aaa", 7]
    with load_pack(tmp_path / "a.oci.tar", env={"ENDING": "?"}) as pack:
        assert pack["loud"]("hi") == "HI!?"


def test_the_tools_own_tests_are_kept_if_they_pass_without_the_app(adopt):
    files = {
        "tools.py": 'from toolpen import tool\n@tool\ndef one() -> int: "One."; return 1',
        "app.py": "from smolagents import CodeAgent\nagent = CodeAgent()",
        "tests/test_one.py": "from tools import one\ndef test_one():\n    assert one() == 1",
        "tests/test_app.py": "from app import agent\ndef test_it():\n    agent.run()",
        "tests/test_bad.py": "from tools import one\ndef test_two():\n    assert one() == 2",
    }
    made = adopt(files, executor="auto")

    assert made.config.tests == ("tests/test_one.py",)
    assert "tests/test_bad.py is not among" in made.output


def test_a_server_that_makes_its_tools_as_it_starts_is_run_whole(adopt):
    source = '''
        import os
        from mcp.server.mcpserver import MCPServer

        def main():
            server = MCPServer("a")
            region = os.environ.get("REGION")

            @server.tool()
            def where() -> str:
                """Name the region."""
                return region

            @server.tool()
            def work_out(text: str) -> str:
                """Run code."""
                return eval(text)

            server.run()
    '''
    made = adopt({"serving.py": source, "requirements.txt": "mcp>=2"}, executor="auto")

    assert list(made.config.left_out) == ["work_out"], made.output
    with load_pack(made.root, env={"REGION": "eu"}) as pack:
        assert [(tool.name, tool()) for tool in pack.tools] == [("where", "eu")]


def test_a_published_server_gets_the_grants_that_its_wheel_suggests(adopt, tmp_path):
    scripts = {"greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreeter=greeter:main"}
    [(name, content)] = wheel("greeter", "1.0", {"greeter.py": SERVER, **scripts}).items()
    (tmp_path / name).write_bytes(content)
    options = ["--server", f"greeter @ {(tmp_path / name).as_uri()}", "--server-arg=-"]
    made = adopt({}, *options, executor="auto")

    assert made.config.server.grants.env == ("GREETING",)
    granted = {"env": {"GREETING": "hello"}, "allow_network": ["names.example"]}
    with (
        website({"/": ({}, "you")}) as site,
        load_pack(made.root, hosts={"names.example": site.address}, **granted) as pack,
    ):
        assert pack["greet"]() == "hello-you"


@pytest.mark.parametrize("requirement", ["--index-url=x", "not a requirement"])
def test_a_server_must_be_a_requirement(tmp_path, capsys, requirement):
    assert main(["new", "pack", str(tmp_path / "a"), f"--server={requirement}"]) == 2
    assert "--server takes a requirement" in capsys.readouterr().err
    assert not (tmp_path / "a").exists()
