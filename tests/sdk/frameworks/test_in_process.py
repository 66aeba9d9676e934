import asyncio
import threading
import time

import pytest

from tests.support.needs import need_module
from toolpen_sdk.adapters import as_tool
from toolpen_sdk.frameworks.mcp.in_process import sdk_tools

pytestmark = pytest.mark.slow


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
