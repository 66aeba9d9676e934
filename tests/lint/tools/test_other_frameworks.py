"""The tools of frameworks that have no dialect, each written in its framework's usual way."""

import textwrap

import pytest

from tests.lint.linting import lint_files

FUNCTIONS = """
    def tide(harbour):
        return eval(harbour)
    def unlisted(harbour):
        return eval(harbour)
    """
REGISTRATIONS = {
    "AG2": "from ag2 import Agent\nAgent('sea', tools=[tide])",
    "AG2's functions": "import autogen\nautogen.ConversableAgent('sea', functions=[tide])",
    "AG2's register_function": "from autogen import register_function\nregister_function(tide)",
    "AG2's register_for_llm": """
        from autogen import AssistantAgent
        sailor = AssistantAgent("sea")
        sailor.register_for_llm(description="Tides.")(tide)
        """,
    "AG2's function_map": """
        import autogen
        proxy = autogen.UserProxyAgent("sea")
        proxy.register_function(function_map={"tide": tide})
        """,
    "Agent Framework": "from agent_framework import Agent\nAgent(client, tools=tide)",
    "Agno": "from agno.agent import Agent\nAgent(tools=[tide], pre_hooks=[unlisted])",
    "AutoGen": "from autogen_core.tools import FunctionTool\nFunctionTool(tide, 'Finds tides.')",
    "AutoGen's agent": """
        from autogen_agentchat.agents import AssistantAgent
        AssistantAgent("sea", tools=[tide])
        """,
    "CAMEL": "from camel.toolkits import FunctionTool\nFunctionTool(tide)",
    "DSPy": "import dspy\ndspy.ReAct('question -> answer', [tide])",
    "DSPy's Tool": "import dspy\ndspy.Tool(tide)",
    "Google ADK": "from google.adk.agents import LlmAgent\nLlmAgent(name='sea', tools=[tide])",
    "Google ADK's FunctionTool": """
        from google.adk.tools import LongRunningFunctionTool
        LongRunningFunctionTool(func=tide)
        """,
    "Haystack": "from haystack.tools import Tool\nTool(name='tide', function=tide)",
    "Haystack's function": """
        from haystack.tools import create_tool_from_function
        create_tool_from_function(tide)
        """,
    "LlamaIndex": """
        from llama_index.core.tools import FunctionTool
        FunctionTool.from_defaults(async_fn=tide)
        """,
    "LlamaIndex's agent": """
        from llama_index.core.agent.workflow import AgentWorkflow
        AgentWorkflow.from_tools_or_functions([tide])
        """,
    "LlamaIndex's agent, by keyword": """
        from llama_index.core.agent.workflow import AgentWorkflow
        AgentWorkflow.from_tools_or_functions(tools_or_functions=[tide])
        """,
    "an agent's subclass": """
        from google.adk import Agent
        class Sailor(Agent):
            def __init__(self):
                super().__init__(name="sea", tools=[tide])
        """,
}


def summary(report):
    return [tool.name for tool in report.tools], [finding.rule for finding in report.findings]


@pytest.mark.parametrize("registration", REGISTRATIONS.values(), ids=REGISTRATIONS)
def test_a_function_of_another_file_is_a_tool_for(tmp_path, registration):
    app = f"from sea import tide, unlisted\n{textwrap.dedent(registration)}"
    report = lint_files(tmp_path, {"sea.py": FUNCTIONS, "app.py": app, "pyproject.toml": ""})

    assert summary(report) == (["tide"], ["tainted-eval"])


DEFINITIONS = {
    "AG2": """
        def offer(sailor, proxy):
            @proxy.register_for_execution()
            @sailor.register_for_llm(description="Tides.")
            def tide(harbour):
                return eval(harbour)
        """,
    "AG2's agent": """
        from typing import Annotated
        from ag2 import Agent, Inject
        sailor = Agent("sea")
        Code = Annotated[str | None, Inject("code")]
        @sailor.tool
        def tide(harbour, code: Code = None):
            return eval(harbour), exec(code)
        """,
    "Agno": """
        from agno.tools import Toolkit
        class Sea(Toolkit):
            def __init__(self):
                super().__init__(name="sea", tools=[self.tide], instructions=self.advice)
                self.unlisted("1")
            @property
            def advice(self): ...
            def tide(self, agent, harbour):
                return eval(harbour), exec(agent.code)
            def unlisted(self, harbour):
                return eval(harbour)
        """,
    "AutoGen": """
        from autogen_core.tools import BaseTool
        from pydantic import BaseModel
        class Query(BaseModel):
            harbour: str
            days: int
        class Tide(BaseTool[Query, str]):
            def __init__(self):
                super().__init__(Query, str, name="tide")
            async def run(self, args: Query, cancellation_token):
                return eval(args.harbour), exec(f"{args.days}")
        """,
    "CAMEL": """
        from camel.toolkits import BaseToolkit, FunctionTool
        class Sea(BaseToolkit):
            def tide(self, harbour):
                return eval(harbour)
            def get_tools(self):
                return [FunctionTool(self.tide)]
        """,
    "Claude Agent SDK": """
        from claude_agent_sdk import create_sdk_mcp_server, tool
        @tool("tide", "Tides.", {"harbour": str})
        async def run(args):
            return eval(args["harbour"])
        create_sdk_mcp_server("sea", tools=[run])
        """,
    "Dify": """
        from dify_plugin import Tool
        class tide(Tool):
            def _invoke(self, tool_parameters: dict):
                yield eval(tool_parameters.get("harbour", ""))
        """,
    "Google ADK": """
        from google.adk.tools import BaseTool
        class tide(BaseTool):
            async def run_async(self, *, args, tool_context):
                return eval(args["harbour"]), exec(tool_context.state["code"])
        """,
    "Haystack": """
        from haystack.tools import ComponentTool
        class Sea:
            def run(self, harbour: str):
                return eval(harbour)
        ComponentTool(component=Sea(), name="tide")
        """,
    "Langroid": """
        import langroid as lr
        class Tide(lr.ToolMessage):
            request: str = "tide"
            purpose: str = "Tides."
            harbour: str
            days: int
            def handle(self, chat_doc):
                return eval(self.harbour), exec(f"{self.days} {self.request} {chat_doc}")
        """,
    "Langroid's agent": """
        from langroid import ChatAgent, ToolMessage
        class Tide(ToolMessage):
            request = "tide"
            harbour: str
            days: int
        class Sailor(ChatAgent):
            def tide(self, message, chat_doc=None):
                return eval(message.harbour), exec(f"{message.days} {chat_doc}")
            def unlisted(self, message: Tide):
                return eval(message.harbour)
        """,
    "Langroid's named handler": """
        from langroid import ChatAgent, ToolMessage
        class Moon(ToolMessage):
            request: str = "moon"
            _handler: str = "tide"
            harbour: str
        class Sailor(ChatAgent):
            def tide(self, message: Moon):
                return eval(message.harbour)
        """,
    "Langroid's own message": """
        from langroid.agent.special.sql.sql_chat_agent import RunQueryTool, SQLChatAgent
        class Sailor(SQLChatAgent):
            def tide(self, message: RunQueryTool):
                return eval(message.query)
        """,
    "LlamaIndex": """
        from llama_index.core.tools.tool_spec.base import BaseToolSpec
        class Sea(BaseToolSpec):
            spec_functions: list[str] = ["tide"]
            def tide(self, harbour):
                return eval(harbour)
            def unlisted(self, harbour):
                return eval(harbour)
        """,
    "Open WebUI": """
        class Tools:
            def tide(self, harbour, __user__=None):
                return eval(harbour), exec(__user__["code"])
            def _unlisted(self, harbour):
                return eval(harbour)
        """,
    "Qwen-Agent": """
        from qwen_agent.tools.base import BaseTool, register_tool
        @register_tool("tide")
        class Tide(BaseTool):
            def call(self, params: str, **kwargs):
                given = self._verify_json_format_args(params)
                return eval(given["harbour"]), exec(kwargs["code"])
        """,
    "Semantic Kernel": """
        from semantic_kernel.functions import kernel_function
        class Sea:
            @kernel_function(name="tide")
            def run(self, harbour):
                return eval(harbour)
        """,
}


@pytest.mark.parametrize("source", DEFINITIONS.values(), ids=DEFINITIONS)
def test_only_what_the_model_supplies_is_tainted_in(tmp_path, source):
    report = lint_files(tmp_path, {"sea.py": source})

    assert summary(report) == (["tide"], ["tainted-eval"])
    assert "eval" in report.findings[0].message


def test_a_handler_is_found_in_langroids_own_source(tmp_path):
    files = {
        "pyproject.toml": "",
        "langroid/__init__.py": "",
        "langroid/base.py": "class ToolMessage: ...\nclass ChatAgent: ...",
        "langroid/messages.py": """
            from .base import ToolMessage
            class Tide(ToolMessage):
                request: str = "tide"
                harbour: str
            """,
        "langroid/sailor.py": """
            from .base import ChatAgent
            class Sailor(ChatAgent):
                async def tide_async(self, message):
                    return eval(message.harbour)
            """,
    }

    assert summary(lint_files(tmp_path, files)) == (["tide_async"], ["tainted-eval"])


def test_a_list_that_a_framework_passes_on_inside_itself_is_not_traced(tmp_path):
    calls = "from .base import Agent, ask\nAgent(tools=[tide])\nask(tools=[unlisted])"
    files = {
        "pyproject.toml": "",
        "agno/__init__.py": "",
        "agno/base.py": "class Agent: ...\ndef ask(tools): ...",
        "agno/sailor.py": textwrap.dedent(FUNCTIONS) + calls,
    }

    assert summary(lint_files(tmp_path, files)) == (["tide"], ["tainted-eval"])


ADK = "from google.adk import Agent\nfrom sea import tide\nAgent(name='sea', tools=[tide])"


@pytest.mark.parametrize(
    "files",
    [
        {"sea.py": "class Tools:\n    def tide(self, harbour):\n        return eval(harbour)"},
        {"sea.py": FUNCTIONS, "tests/test_sea.py": ADK},
        {"sea.py": FUNCTIONS, "app.py": ADK.replace("google.adk", "shipyard")},
        {"sea.py": DEFINITIONS["Dify"].replace("dify_plugin", "shipyard")},
    ],
)
def test_a_likeness_makes_no_tool(tmp_path, files):
    assert summary(lint_files(tmp_path, {"pyproject.toml": "", **files})) == ([], [])


def test_a_framework_with_a_dialect_comes_first(tmp_path):
    source = f"{textwrap.dedent(FUNCTIONS)}import dspy, pydantic_ai\n"
    report = lint_files(tmp_path, {"sea.py": f"{source}dspy.Tool(tide)\npydantic_ai.Tool(tide)"})

    assert [tool.framework for tool in report.tools] == ["pydantic-ai"]


GRADIO = "import gradio\ndemo = gradio.Interface(print, 'text', 'text')\ndemo.launch(%s)\n"
AGNO = "from agno.agent import Agent\nfrom agno.tools.shell import ShellTools\nAgent(%s)"
LANGROID = "import langroid\nsailor = langroid.ChatAgent()\nsailor.enable_message(%s)"


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        (GRADIO % "mcp_server=True", "error"),
        (GRADIO % "mcp_server=True" + textwrap.dedent(DEFINITIONS["Dify"]), "warning"),
        ("from fastapi_mcp import FastApiMCP\nFastApiMCP(app).mount()", "error"),
        (AGNO % "tools=load()", "warning"),
        (LANGROID % "load()", "warning"),
        ("import dspy\ndspy.ReAct('question -> answer', tools=load())", "warning"),
        ("import dspy\ndspy.ReAct('question -> answer', load())", "warning"),
        ("from qwen_agent.agents import Assistant\nAssistant(function_list=load())", "warning"),
        ("import semantic_kernel.agents as a\na.ChatCompletionAgent(plugins=load())", "warning"),
        (GRADIO % "mcp_server=False", None),
        (AGNO % "load()", None),
        (AGNO % "tools=[ShellTools()]", None),
        (LANGROID % "langroid.agent.tools.DoneTool", None),
        ("from qwen_agent.agents import Assistant\nAssistant(function_list=['storage'])", None),
    ],
)
def test_unseen_tools_are_reported(tmp_path, source, severity):
    findings = lint_files(tmp_path, {"app.py": source}).findings

    found = [finding.severity for finding in findings if finding.rule == "tools-not-found"]
    assert found == ([severity] if severity else [])


def test_a_constructor_past_the_limit_is_reported_and_hides_no_flaw(tmp_path, monkeypatch):
    monkeypatch.setattr("toolpen_lint.flow.interpreter.interpreter.MAX_STATEMENTS", 20)
    source = f"""
        from dify_plugin import Tool
        class tide(Tool):
            def __init__(self):
                {"; ".join(["open('chart')"] * 30)}
            def _invoke(self, tool_parameters):
                return eval(tool_parameters["harbour"])
        """

    _, rules = summary(lint_files(tmp_path, {"sea.py": source}))

    assert sorted(rules) == ["tainted-eval", "unfollowed-code"]


def test_a_package_in_a_namespace_does_not_hide_the_library_of_its_name(tmp_path):
    files = {
        "pyproject.toml": "",
        "llama_index/tools/requests/__init__.py": "from llama_index.tools.requests.base import Sea",
        "llama_index/tools/requests/base.py": """
            import requests
            from llama_index.core.tools.tool_spec.base import BaseToolSpec
            class Sea(BaseToolSpec):
                spec_functions = ["tide"]
                def tide(self, url):
                    return requests.get(url, timeout=9)
            """,
    }

    assert summary(lint_files(tmp_path, files)) == (["tide"], ["tainted-url"])


def test_a_named_folder_with_no_project_file_is_searched_whole(tmp_path):
    files = {"src/sea/__init__.py": FUNCTIONS, "src/sea/app.py": ADK}

    assert summary(lint_files(tmp_path, files)) == (["tide"], ["tainted-eval"])


def test_what_a_framework_only_passes_on_is_not_traced_through_its_source(tmp_path):
    files = {
        "pyproject.toml": "",
        "agno/__init__.py": "",
        "agno/agent.py": "class Agent: ...",
        "agno/team.py": """
            from .agent import Agent
            def tide(harbour): ...
            def inner(harbour): ...
            def clone(tools):
                return Agent(tools=[tide, *tools])
            clone([inner])
            """,
    }

    assert summary(lint_files(tmp_path, files))[0] == ["tide"]
