"""Each way to declare a tool. The linter must find the name and parameters that a model sees."""

BODY = '\n    """Give the tide.\n\n    Args:\n        harbour: Its name.\n    """\n'
METHOD = BODY.replace("\n ", "\n     ")
SCHEMA = "class Wanted(BaseModel):\n    harbour: str = Field(description='Its name.')\n"
PLAIN = f"def tide(harbour: str) -> str:{BODY}"
INPUTS = """\
class subject(Tool):
    name = "tide"
    description = "Give the tide."
    inputs = {"harbour": {"type": "string", "description": "Its name."}}
    output_type = "string"
    def forward(self, harbour: str) -> str: ...
"""
MODEL_CLASS = f"""\
{SCHEMA}
class subject(BaseTool):
    name: str = "tide"
    description: str = "Give the tide."
    args_schema: type[BaseModel] = Wanted
    def _run(self, harbour: str, **rest): ...
"""
MCP = "from mcp.server.mcpserver import Context, MCPServer\nserver = MCPServer('s')\n"
FASTMCP = "from fastmcp import Context, FastMCP\nserver = FastMCP('s')\n"
TOOLSET = "from pydantic_ai import FunctionToolset, RunContext, Tool\n"

SOUND = {
    "toolpen": [
        "import toolpen as pen\n@pen.tool(name='high_tide')\n"
        f"def subject(harbour: str) -> str:{BODY}",
        f"from toolpen import tool as wrap\n{PLAIN}subject = wrap(tide)",
        f"from toolpen import Tool\n{INPUTS}",
        f"from toolpen import Tool\nclass subject(Tool):\n    name = 't'\n"
        f"    def forward(self, harbour: str) -> str:{METHOD}",
    ],
    "smolagents": [
        f"from smolagents.tools import tool\n{PLAIN}subject = tool(tide)",
        f"from smolagents import Tool\n{INPUTS}",
        f"from smolagents import Tool\n{INPUTS.replace(': str)', ': str = 1 * chr(97))')}".replace(
            '."}', '.", "nullable": True}'
        ),
    ],
    "langchain": [
        "from langchain_core.tools import tool\n"
        f"@tool('high_tide')\ndef subject(harbour: str) -> str:{BODY}",
        f"from langchain_core.tools import StructuredTool\n{PLAIN}"
        "subject = StructuredTool.from_function(tide, name='x')",
        f"from langchain_core.tools import BaseTool\n{MODEL_CLASS}",
        f"from langchain_core.tools import tool\n{SCHEMA}"
        "@tool(args_schema=Wanted)\ndef subject(harbour):\n    'Give it.'",
        "from langchain_core.runnables import RunnableConfig\n"
        "from langchain_core.tools import *\n@tool\n"
        "def subject(harbour: str, config: RunnableConfig, user: Annotated[str, InjectedToolArg],"
        f" call: Annotated[str, InjectedToolCallId], callbacks=None) -> str:{BODY}",
    ],
    "mcp": [
        f"{MCP}@server.tool('high_tide')\ndef tide(harbour: str, context: Context) -> str:{BODY}",
        f"{MCP}{PLAIN}server.add_tool(tide, name='high_tide')",
        f"{MCP}{PLAIN}for each in [tide]:\n    server.tool()(each)",
    ],
    "fastmcp": [
        f"{FASTMCP}@server.tool\n"
        f"def tide(harbour: str, context: Context | None = None) -> str:{BODY}",
        f"{FASTMCP}from fastmcp.dependencies import Depends\n@server.tool(name='high_tide')\n"
        f"def tide(harbour: str, store: Plain = Depends(Plain)) -> str:{BODY}",
        f"from fastmcp import FastMCP\n{PLAIN}server = FastMCP('s', tools=[tide])",
        f"{FASTMCP}from fastmcp.tools import Tool\n"
        f"{PLAIN}server.add_tool(Tool.from_function(tide, name='x'))",
        f"{FASTMCP}from fastmcp.tools import tool\n@tool\n{PLAIN}server.add_tool(tide)",
    ],
    "openai-agents": [
        "from agents import RunContextWrapper, function_tool\n"
        "@function_tool(name_override='high_tide')\n"
        f"def subject(context: RunContextWrapper[Plain], harbour: str) -> str:{BODY}",
        "from agents.decorators import tool\n@tool(strict_mode=False)\n"
        f"def subject(harbour: dict) -> str:{BODY}",
    ],
    "pydantic-ai": [
        f"{TOOLSET}toolset = FunctionToolset()\n@toolset.tool(name='x')\n"
        f"def t(c: RunContext[int], harbour: str):{BODY}",
        f"{TOOLSET}{PLAIN}toolset = FunctionToolset([tide])",
        f"{TOOLSET}{PLAIN}toolset = FunctionToolset(tools=[Tool(tide, name='high_tide')])",
        f"{TOOLSET}{PLAIN}toolset = FunctionToolset()\ntoolset.add_function(tide)",
    ],
    "crewai": [
        "from crewai.tools import tool\n@tool('High Tide')\n"
        f"def subject(harbour: str) -> str:{BODY}",
        f"from crewai.tools import BaseTool\n{MODEL_CLASS}",
    ],
    "strands": [
        "from strands import ToolContext, tool\n@tool(name='high_tide', context=True)\n"
        f"def subject(harbour: str, agent, tool_context: ToolContext) -> str:{BODY}",
    ],
}

# Each of these makes a class of inputs that both toolpen and smolagents refuse.
BROKEN_INPUTS = [
    ("harbour: str)", "port: str)"),
    ("harbour: str)", "harbour: str, day: str)"),
    ('"type": "string"', '"type": "str"'),
    ('"type": "string", ', ""),
    (', "description": "Its name."', ""),
    ('    output_type = "string"\n', ""),
    ('output_type = "string"', 'output_type = "text"'),
    ('    description = "Give the tide."\n', ""),
    ('    name = "tide"\n', ""),
    ('"tide"', '"high tide"'),
]
BROKEN = {
    "toolpen": [f"from toolpen import Tool\n{INPUTS.replace(*change)}" for change in BROKEN_INPUTS],
    "smolagents": [
        f"from smolagents import Tool\n{INPUTS.replace(*change)}"
        for change in [
            *BROKEN_INPUTS,
            (": str)", ": str = 'a')"),
            ('."}', '.", "nullable": True}'),
            (": str)", ": set[str])"),
        ]
    ],
}
BROKEN["smolagents"].append(
    "from smolagents import tool\nclass Tides:\n    @tool\n"
    f"    def tide(self, harbour: str) -> str:{METHOD}"
)
BROKEN["toolpen"].append(
    "from toolpen import tool\n@tool(description='Args:\\n a: A.')\ndef subject(a: str) -> str: ..."
)
