import asyncio
import subprocess
import sys
import threading
import time

import pytest

from tests.support.files import write_files
from tests.support.needs import need_module
from toolpen_sdk.adapters import as_tool
from toolpen_sdk.frameworks.mcp.in_process import sdk_tools

REGISTERING = """
from shop.server import server

@server.tool()
def NAME() -> str:
    "Answer."
    return "NAME"
"""
CALL = """
import json, sys
from toolpen_sdk.discovery import load_tool
from toolpen_sdk.manifest import ToolEntry

entry = json.load(open("tools.json"))[1]
print(load_tool(ToolEntry.from_json(entry)).invoke({}), "shop.apples" in sys.modules)
"""

pytestmark = pytest.mark.slow


def test_a_tool_that_another_module_registers_is_loaded_without_the_rest(tmp_path):
    need_module("mcp")
    files = {f"shop/{name}.py": REGISTERING.replace("NAME", name) for name in ("apples", "pears")}
    files["shop/server.py"] = "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('s')"
    files["pyproject.toml"] = '[project]\nname = "shop"\nversion = "1"\n[tool.toolpen.pack]'
    write_files(tmp_path, files)
    for command in (["-m", "toolpen_sdk.discovery", ".", "tools.json"], ["-c", CALL]):
        done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [b"pears", b"False"]


def test_a_cancelled_call_ends_only_once_the_servers_thread_has():
    server = need_module("mcp.server.mcpserver").MCPServer("oven")
    started, finished = threading.Event(), []

    @server.tool()
    def bake(seconds: float) -> str:
        """Bake."""
        started.set()
        time.sleep(seconds)
        finished.append(seconds)
        return "baked"

    adapter = sdk_tools(server)[0]

    async def cancel_and_call_again():
        call = asyncio.ensure_future(adapter.call({"seconds": 0.2}))
        await asyncio.to_thread(started.wait, 30)
        call.cancel()
        await asyncio.wait([call])
        assert finished == [0.2]
        result = await adapter.call({"seconds": 0})
        await adapter.close()
        return result

    assert as_tool(adapter).name == "bake"
    assert asyncio.run(cancel_and_call_again()) == "baked"
