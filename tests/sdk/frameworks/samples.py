"""A small project for each framework, with calls and what they must give."""

FLOUR = '''
def grams(cups: float, sifted: bool = False) -> dict:
    """Convert cups of flour to grams.

    Args:
        cups: How many cups.
        sifted: Whether it is sifted.
    """
    return {"grams": cups * (110 if sifted else 120)}
'''
BURN = '''
async def burn() -> str:
    """Leave it in the oven."""
    raise ValueError("smoke")
'''
LOW_LEVEL_TOOLS = """
from mcp import types
from mcp.server.lowlevel import Server

SCHEMA = {"type": "object", "properties": {"cups": {"type": "number"}}, "required": ["cups"]}
TOOLS = [
    types.Tool(name="grams", description="Convert cups of flour to grams.", inputSchema=SCHEMA),
    types.Tool(name="burn", description="Leave it in the oven.", inputSchema={"type": "object"}),
]

def answer(name, arguments):
    if name == "burn":
        return types.CallToolResult(content=[{"type": "text", "text": "smoke"}], isError=True)
    return types.CallToolResult(content=[], structuredContent={"grams": arguments["cups"] * 120})
"""
LIFESPAN = '''
from contextlib import asynccontextmanager

@asynccontextmanager
async def pantry(server):
    yield {"eggs": 6}

server = Server("kitchen", lifespan=pantry)

@server.tool(name="count-eggs", annotations={"readOnlyHint": True})
async def eggs(ctx: Context) -> int:
    """Count the eggs."""
    return ctx.request_context.lifespan_context["eggs"]
'''


def _decorated(head, decorator):
    return f"{head}\n{decorator}{FLOUR}\n{decorator}{BURN}"


SERVED = _decorated(
    "from mcp.server.mcpserver import Context, MCPServer as Server\n"
    "from mcp.server.mcpserver.exceptions import ToolError as ValueError" + LIFESPAN,
    "@server.tool()",
).replace("-> dict", "-> dict[str, float]")

# Each sample's environment under .cache/frameworks (None for this one), and its source.
SAMPLES = {
    "langchain": (
        None,
        _decorated("from langchain_core.tools import tool", "@tool")
        + '''
from typing import Annotated
from langchain_core.tools import BaseTool, InjectedToolArg

@tool
def cook(name: Annotated[str, InjectedToolArg]) -> str:
    """Name the cook."""
    return name

def context():
    return {"name": "Kim"}

class Eggs(BaseTool):
    name: str = "count-eggs"
    description: str = "Count the eggs."

    def _run(self):
        return 6
''',
    ),
    "mcp-2": (None, SERVED),
    "mcp-2-published": (None, SERVED),
    "mcp-2-low-level": (
        None,
        LOW_LEVEL_TOOLS
        + """
async def list_tools(context, params):
    if params and params.cursor:
        return types.ListToolsResult(tools=TOOLS[1:])
    return types.ListToolsResult(tools=TOOLS[:1], nextCursor="more")

async def call_tool(context, params):
    return answer(params.name, params.arguments)

server = Server("kitchen", on_list_tools=list_tools, on_call_tool=call_tool)
""",
    ),
    "mcp-1": (
        "crewai",
        _decorated(
            "from mcp.server.fastmcp import Context, FastMCP as Server" + LIFESPAN, "@server.tool()"
        ).replace("-> dict", "-> dict[str, float]"),
    ),
    "mcp-1-low-level": (
        "crewai",
        LOW_LEVEL_TOOLS
        + """
server = Server("kitchen")

@server.list_tools()
async def list_tools():
    return TOOLS

@server.call_tool()
async def call_tool(name, arguments):
    return answer(name, arguments)
""",
    ),
    "fastmcp": (
        "others",
        _decorated("from fastmcp import Context, FastMCP as Server" + LIFESPAN, "@server.tool"),
    ),
    "openai-agents": (
        "others",
        _decorated("from agents import RunContextWrapper, function_tool", "@function_tool")
        + '''
@function_tool
def cook(context: RunContextWrapper[dict]) -> str:
    """Name the cook."""
    return context.context["name"]

def context():
    return {"name": "Kim"}

@function_tool(name_override="count-eggs", needs_approval=True)
def eggs(unused: RunContextWrapper[None]) -> int:
    """Count the eggs."""
    return 6
''',
    ),
    "pydantic-ai": (
        "others",
        _decorated(
            "from pydantic_ai import Agent, FunctionToolset, RunContext\n"
            "agent = Agent('anthropic:claude-sonnet-4-5')",
            "@agent.tool_plain",
        )
        + '''
@agent.tool
def cook(context: RunContext[dict]) -> str:
    """Name the cook."""
    return context.deps["name"]

def context():
    return {"name": "Kim"}

pantry = FunctionToolset()

@pantry.tool(name="count-eggs", requires_approval=True)
def eggs(unused: RunContext[None]) -> int:
    """Count the eggs."""
    return 6
''',
    ),
    "strands": (
        "others",
        _decorated("from strands import ToolContext, tool", "@tool")
        + '''
@tool(context=True)
def cook(tool_context: ToolContext) -> str:
    """Name the cook."""
    return tool_context.invocation_state["name"]

def context():
    return {"name": "Kim"}

TOOL_SPEC = {"name": "count_eggs", "description": "Count the eggs.", "inputSchema": {"json": {}}}

def count_eggs(use, **state):
    return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"json": 6}]}
''',
    ),
    "crewai": (
        "crewai",
        _decorated("from crewai.tools import BaseTool, tool", "@tool")
        + """
class Eggs(BaseTool):
    name: str = "Count Eggs"
    description: str = "Count the eggs."

    def _run(self):
        return 6
""",
    ),
    "smolagents": (
        None,
        _decorated("from smolagents import Tool, tool", "@tool").replace("async ", "")
        + """
class Eggs(Tool):
    name = "count_eggs"
    description = "Count the eggs."
    inputs = {}
    output_type = "integer"

    def setup(self):
        self.eggs = 6

    def forward(self):
        return self.eggs
""",
    ),
}
