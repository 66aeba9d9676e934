import pytest

from tests.lint.linting import lint_files, rules_found

TIDE = 'def tide(harbour: str) -> str:\n    """Give the tide."""\n'
SERVER = "from fastmcp import FastMCP\nserver = FastMCP('tides')\n"
BASE = """
    from smolagents import Tool

    class Base(Tool):
        inputs = {"harbour": {"type": "string", "description": "Its name."}}
        output_type = "string"

        def forward(self, port: str) -> str: ...
    """
CHILD = 'class Tide(Base):\n    name = "tide"\n    description = "Give the tide."\n'

PROJECTS = {
    "a re-export": (
        "smolagents",
        {
            "kit/__init__.py": "from .compat import *",
            "kit/compat.py": "from smolagents import tool as skill",
        },
        f"import kit\n@kit.skill\n{TIDE}",
    ),
    "the later of two imports": (
        "smolagents",
        {},
        f"from toolpen import tool\nfrom smolagents import tool\n@tool\n{TIDE}",
    ),
    "an import with a stand-in": (
        "smolagents",
        {},
        "try:\n    from smolagents import tool\n"
        f"except ImportError:\n    tool = None\n@tool\n{TIDE}",
    ),
    "a base class under src": (
        "smolagents",
        {"src/kit/base.py": BASE},
        f"from kit.base import Base\n{CHILD}",
    ),
    "a ready-made tool as the base": (
        "smolagents",
        {},
        f"from smolagents import WebSearchTool as Base\n{CHILD}",
    ),
    "a folder named like the framework": (
        "openai-agents",
        {"agents/other.py": ""},
        f"from agents import function_tool\n@function_tool\n{TIDE}",
    ),
    "a configured decorator": (
        "langchain",
        {},
        "from functools import partial\nfrom langchain.tools import tool\n"
        f"mine = partial(tool, a=1)\n@mine\n{TIDE}",
    ),
    "the project's own decorator": (
        "fastmcp",
        {"kit.py": f"{SERVER}def offered(function):\n    return server.tool()(function)"},
        f"from kit import offered\n@offered\n{TIDE}",
    ),
    "a server from another module": (
        "fastmcp",
        {"app.py": SERVER},
        f"from app import server\n@server.tool\n{TIDE}",
    ),
    "a server from a factory": (
        "mcp",
        {
            "app.py": (
                "from mcp.server.fastmcp import FastMCP\n"
                "class Ours(FastMCP): ...\ndef make():\n    return Ours()"
            )
        },
        f"import app\nhub = app.make()\n@hub.tool()\n{TIDE}",
    ),
    "a server passed in with no type": (
        "fastmcp",
        {"app.py": SERVER},
        "def register(mcp):\n    @mcp.tool()\n    def tide(): ...",
    ),
    "a method registered on an attribute": (
        "fastmcp",
        {},
        "import fastmcp\nclass App:\n    def __init__(self):\n"
        "        self.hub = fastmcp.FastMCP()\n"
        "        self.hub.tool(self.tide)\n    def tide(self): ...",
    ),
    "a registration in a file that is not linted": (
        "fastmcp",
        {"app.py": f"{SERVER}import tools\nserver.tool(description='Tides.')(tools.tide)"},
        TIDE,
    ),
    "a plain function in an agent's list": (
        "pydantic-ai",
        {
            "app.py": (
                "from pydantic_ai import Agent\nfrom tools import tide\n"
                "ALL = [tide]\nAgent('m', tools=[*ALL])"
            )
        },
        TIDE,
    ),
    "an agent's decorator": (
        "pydantic-ai",
        {},
        f"from pydantic_ai import Agent\nhelper = Agent[int, str]('m')\n@helper.tool_plain\n{TIDE}",
    ),
}


@pytest.mark.parametrize(("framework", "others", "source"), PROJECTS.values(), ids=PROJECTS)
def test_a_tool_is_found_through(tmp_path, framework, others, source):
    report = lint_files(
        tmp_path, {**others, "tools.py": source, "pyproject.toml": ""}, ["tools.py"]
    )

    assert [(tool.name, tool.framework, tool.path) for tool in report.tools] == [
        ("tide", framework, "tools.py")
    ]


@pytest.mark.parametrize(
    "source",
    [
        f"from workshop import tool\n@tool\n{TIDE}",
        "from smolagents import tool\ndef make(tool):\n    @tool\n    def tide(): ...",
        f"import workshop\nserver = workshop.Harness()\n@server.tool\n{TIDE}",
        "from smolagents import Tool\nclass Base(Tool):\n    def helper(self): ...",
        "from tools import Loop\nclass Loop(Loop): ...\na = b\nb = a\n@a\ndef tide(): ...",
    ],
)
def test_a_lookalike_is_no_tool(tmp_path, source):
    assert lint_files(tmp_path, {"tools.py": source})[:2] == ((), ())


def test_a_fault_in_an_inherited_method_is_shown_in_the_file_being_linted(tmp_path):
    report = lint_files(tmp_path, {"base.py": BASE, "tools.py": f"from base import Base\n{CHILD}"})

    assert {(f.rule, f.path, f.line, f.related[0].path) for f in report.findings} == {
        ("inputs-mismatch", "tools.py", 2, "base.py")
    }


def test_a_parameter_that_a_decorator_injects_is_not_the_models(tmp_path):
    source = f'''{SERVER}
def with_service(function):
    function.__signature__ = ...
    return function

@server.tool
@with_service
def tide(service, harbour: str) -> str:
    """Give the tide."""
'''
    assert [finding.message for finding in lint_files(tmp_path, {"tools.py": source}).findings] == [
        "`harbour` is not described"
    ]


def test_a_field_is_judged_where_a_schema_class_replaces_the_signature(tmp_path):
    source = """
        from crewai.tools import BaseTool
        from pydantic import BaseModel, Field

        class Wanted(BaseModel):
            harbour: str
            days: int = Field(None, description="How many days.")

        class Tide(BaseTool):
            name: str = "High tide"
            description: str = "Give the tide."
            args_schema: type[BaseModel] = Wanted

            def _run(self, port, days=None): ...
        """
    findings = lint_files(tmp_path, {"tools.py": source}).findings

    assert [(finding.line, finding.rule) for finding in findings] == [
        (5, "inputs-mismatch"),
        (5, "undocumented-argument"),
        (6, "implicit-optional"),
        (13, "inputs-mismatch"),
    ]


OURS = f"from toolpen import tool\n@tool\n{TIDE}"
SERVED = f"from app import server\n@server.tool\n{TIDE}"
PACK = '[project]\nname = "kit"\n[tool.toolpen.pack]\n'


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"kit/a.py": OURS, "kit/deep/b.py": OURS, "pyproject.toml": PACK}, "error"),
        ({"kit/a.py": SERVED, "other/b.py": SERVED, "app.py": SERVER}, "error"),
        ({"kit/a.py": OURS, "kit/b.py": OURS}, "warning"),
        ({"kit/a.py": OURS, "tests/test_b.py": OURS, "pyproject.toml": PACK}, None),
        (
            {
                "kit/a.py": f"{SERVER}@server.tool\n{TIDE}",
                "kit/b.py": f"{SERVER}@server.tool\n{TIDE}",
            },
            None,
        ),
        ({"kit/a.py": f"{OURS}CodeAgent([tide])", "kit/b.py": f"{OURS}CodeAgent([tide])"}, None),
        (
            {
                "kit/a.py": (
                    "from toolpen import tool\nif a:\n @tool\n"
                    " def t(): ...\nelse:\n @tool\n def t(): ..."
                )
            },
            None,
        ),
    ],
)
def test_a_duplicate_is_reported_only_among_tools_that_meet(tmp_path, files, severity):
    report = lint_files(tmp_path, {"pyproject.toml": "", **files}, ["kit/a.py"])

    assert "syntax-error" not in rules_found(report)
    assert (
        next((f.severity for f in report.findings if f.rule == "duplicate-tool"), None) == severity
    )


def test_a_duplicate_is_reported_where_one_list_brings_two_folders_together(tmp_path):
    main = "import a.sea, b.sea\nmake(tools=[a.sea.tide, b.sea.tide])\nmake(tools=[a.sea.tide])"
    report = lint_files(tmp_path, {"a/sea.py": OURS, "b/sea.py": OURS, "main.py": main})

    assert [(f.path, f.line) for f in report.findings if f.rule == "duplicate-tool"] == [
        ("main.py", 2)
    ]


@pytest.mark.parametrize(
    "registration",
    [
        f"{SERVER}server.tool(\n    description='The tide (high).',\n)(tide)",
        f"{SERVER}server.add_tool(fn=tide)",
        f"{SERVER}[server.tool(each) for each in (tide,)]",
        "from langchain_core.tools import tool\ntool('high_tide', tide)",
        "from langchain.agents import create_agent\ncreate_agent('a-model', [tide])",
        "from smolagents import tool as make\nfrom sea import tide as high\nmake(high)",
    ],
)
def test_a_function_is_found_however_another_module_registers_it(tmp_path, registration):
    files = {"sea.py": TIDE, "app.py": f"from sea import tide\n{registration}"}

    assert [tool.path for tool in lint_files(tmp_path, files, ["sea.py"]).tools] == ["sea.py"]


def test_inputs_are_read_from_a_call_of_dict(tmp_path):
    source = """
        from smolagents import Tool
        class Tide(Tool):
            inputs = dict(harbour=dict(type="string", description="Its name."))
            name = "tide"
            def forward(self, port: str): ...
        """

    assert "inputs-mismatch" in rules_found(lint_files(tmp_path, {"tools.py": source}))
