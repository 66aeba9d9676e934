"""Tools to put to every framework: one signature or docstring layout each."""

import textwrap

PRELUDE = """\
import dataclasses, datetime, enum, pathlib, socket
from typing import *
from pydantic import BaseModel, Field

class Plain:
    pass

class Colour(enum.Enum):
    RED = "red"

class Berth(BaseModel):
    number: int

if TYPE_CHECKING:
    from decimal import Decimal
"""

# How each framework's users begin a tool. The function follows.
OPENINGS = {
    "toolpen": "from toolpen import tool\n@tool",
    "smolagents": "from smolagents import tool\n@tool",
    "langchain": "from langchain_core.tools import tool\n@tool",
    "langchain parse": "from langchain_core.tools import tool\n@tool(parse_docstring=True)",
    "mcp": "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('s')\n@server.tool()",
    "fastmcp": "from fastmcp import FastMCP\nserver = FastMCP('s')\n@server.tool",
    "openai-agents": "from agents import function_tool\n@function_tool",
    "pydantic-ai": (
        "from pydantic_ai import FunctionToolset\ntoolset = FunctionToolset()\n@toolset.tool_plain"
    ),
    "crewai": "from crewai.tools import tool\n@tool",
    "strands": "from strands import tool\n@tool",
}

# Every docstring means to say ALPHA of `harbour` and OMEGA of `day`.
GOOGLE = "Give the tide.\n\nArgs:\n    harbour: Its ALPHA.\n    day: Its OMEGA."
LAYOUTS = {
    "google": GOOGLE,
    "typed": (
        "Give the tide.\n\nArgs:\n    harbour (str): Its ALPHA.\n"
        "    day (str, optional): Its OMEGA."
    ),
    "nested_brackets": GOOGLE.replace("day:", "day (Union(str)):"),
    "space_before_colon": GOOGLE.replace("day:", "day (str) :"),
    "no_blank_line": GOOGLE.replace("\n\n", "\n"),
    "blank_after_heading": GOOGLE.replace("Args:", "Args:\n"),
    "blank_between": GOOGLE.replace("ALPHA.", "ALPHA.\n"),
    "flat": GOOGLE.replace("    ", ""),
    "arguments": GOOGLE.replace("Args", "Arguments"),
    "parameters": GOOGLE.replace("Args", "Parameters"),
    "params": GOOGLE.replace("Args", "Params"),
    "lower_case": GOOGLE.replace("Args", "args"),
    "keyword_args": GOOGLE.replace("    day", "\nKeyword Args:\n    day"),
    "no_colon": GOOGLE.replace("Args:", "Args"),
    "inline": GOOGLE.replace("Args:\n    ", "Args: "),
    "bullets": GOOGLE.replace("    ", "    - "),
    "ticks": GOOGLE.replace("day:", "`day`:"),
    "dashes": GOOGLE.replace("day:", "day -"),
    "joint": "Give the tide.\n\nArgs:\n    harbour, day: Its ALPHA and OMEGA.",
    "continued": GOOGLE.replace("Its OMEGA", "The day,\n        its OMEGA"),
    "continued_colon": GOOGLE.replace("Its OMEGA", "The day.\n        Format: OMEGA"),
    "continued_flat": GOOGLE.replace("Its OMEGA", "The day,\n    its OMEGA"),
    "second_paragraph": GOOGLE.replace("Its OMEGA", "The day.\n\n        Its OMEGA"),
    "on_next_line": GOOGLE.replace(" Its", "\n        Its"),
    "says_returns": GOOGLE.replace("Its OMEGA", "The day. Returns: OMEGA"),
    "returns_after": f"{GOOGLE}\n\nReturns:\n    The time.",
    "returns_close": f"{GOOGLE}\nReturns:\n    The time.",
    "returns_before": GOOGLE.replace("Args", "Returns:\n    The time.\n\nArgs"),
    "example_after": f"{GOOGLE}\n\nExample:\n    subject('a', 'b')",
    "note_after": GOOGLE.replace("Its OMEGA.", "The day.\n\nNote:\n    Mind the OMEGA."),
    "note_before": GOOGLE.replace("Args", "Note:\n    Mind the OMEGA.\n\nArgs").replace(
        "Its OMEGA", "When"
    ),
    "usage_before": GOOGLE.replace("Args", "Limits:\n    One OMEGA.\n\nArgs").replace(
        "Its OMEGA", "When"
    ),
    "prose_after": GOOGLE.replace(
        "Its OMEGA.", "The day.\n\nReturns:\n    The time.\n\nWarning: mind the OMEGA."
    ),
    "numpy": (
        "Give the tide.\n\nParameters\n----------\n"
        "harbour : str\n    Its ALPHA.\nday : str\n    Its OMEGA."
    ),
    "sphinx": (
        "Give the tide.\n\n:param harbour: Its ALPHA.\n:param day: Its OMEGA.\n:return: The time."
    ),
    "no_summary": GOOGLE.removeprefix("Give the tide.\n"),
    "stale": f"{GOOGLE}\n    port: Long gone.",
    "one_missing": GOOGLE.removesuffix("\n    day: Its OMEGA."),
    "empty_entry": GOOGLE.replace(" Its ALPHA.", ""),
    "summary_only": "Give the tide.",
    "no_docstring": None,
}

TYPES = [
    *(
        "int",
        "list",
        "dict",
        "Any",
        "bytes",
        "Plain",
        "Colour",
        "Berth",
        "'Decimal'",
        "'Missing'",
        "set[str]",
    ),
    *(
        "list[str]",
        "List[Plain]",
        "dict[str, int]",
        "Sequence[str]",
        "tuple[int, str]",
        "tuple[int]",
        "Set",
    ),
    *(
        "tuple[int, ...]",
        "Optional[int]",
        "int | str",
        "Literal['a', 'b']",
        "Callable[[int], int]",
        "pathlib.Path",
    ),
    *(
        "datetime.date",
        "socket.socket",
        "IO[str]",
        "Literal[1, 'a'] | list[str]",
        "Mapping[str, str]",
    ),
    *("Annotated[str, 'Its OMEGA.']", "Annotated[str, Field(description='Its OMEGA.')]"),
]
SIGNATURES = {
    **{f"type_{index}": f"(harbour: str, day: {text}) -> str" for index, text in enumerate(TYPES)},
    "untyped": "(harbour: str, day) -> str",
    "no_return": "(harbour: str, day: str)",
    "plain_return": "(harbour: str, day: str) -> Plain",
    "set_return": "(harbour: str, day: str) -> set[str]",
    "unresolved_return": "(harbour: str, day: str) -> 'Decimal'",
    "args": "(harbour: str, *day: str) -> str",
    "kwargs": "(harbour: str, **day: str) -> str",
    "none_default": "(harbour: str, day: str = None) -> str",
}
# These describe `day` in the signature alone.
SELF_DESCRIBED = {
    "annotated_text": "(harbour: str, day: Annotated[str, 'Its OMEGA.']) -> str",
    "annotated_field": (
        "(harbour: str, day: Annotated[str, Field(description='Its OMEGA.')]) -> str"
    ),
    "field_default": "(harbour: str, day: str = Field('a', description='Its OMEGA.')) -> str",
}


def function(signature="(harbour: str, day: str) -> str", docstring=GOOGLE):
    text = (
        ""
        if docstring is None
        else f'    """{textwrap.indent(docstring, "    ").lstrip(" ")}\n    """\n'
    )
    return f"def subject{signature}:\n{text}    return harbour\n"


FUNCTIONS = {
    **{name: function(docstring=text) for name, text in LAYOUTS.items()},
    **{name: function(text) for name, text in SIGNATURES.items()},
    **{name: function(text, LAYOUTS["one_missing"]) for name, text in SELF_DESCRIBED.items()},
}
