"""Where the frameworks that have no dialect of their own keep their tools."""

from __future__ import annotations

from toolpen_lint.project.scopes import last_name
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect
from toolpen_lint.tools.parameters import Parameter

_PACKAGES = """
    ag2 agent_framework agno anthropic autogen autogen_agentchat autogen_core autogen_ext camel
    claude_agent_sdk copilot dify_plugin dspy google haystack langroid livekit llama_index ollama
    phi praisonaiagents qwen_agent semantic_kernel
    """
_MAKERS = """
    Tool FunctionTool LongRunningFunctionTool ComponentTool FunctionTool.from_defaults
    create_tool_from_function register_function
    """
_INJECTED = ("agent", "run_context", "session_state", "tool_context", "context_variables")
_INJECTORS = ("Depends", "Inject", "Variable", "ContextField")  # AG2's, inside `Annotated`.

# The keywords that take a list of tools, each with the start of its package's name.
LIST_KEYWORDS = {
    "tools": "",
    "functions": "autogen",
    "function_map": "autogen",
    "function_list": "qwen_agent",
    "plugins": "semantic_kernel",
    "tools_or_functions": "llama_index",
}
# The callables that also take that list by position.
LIST_POSITIONS = {"ReAct": 1, "from_tools_or_functions": 0, "enable_message": 0}
# The calls of a model that take such a list. An adapter makes them with whatever it is given.
MODEL_CALLS = ("chat",)
# By package, the methods that a subclass of a tool's class may define to be run.
RUN_METHODS = {
    "autogen_core": ("run",),
    "dify_plugin": ("_invoke",),
    "fastmcp": ("run",),
    "google": ("run_async",),
    "langroid": ("handle", "handle_async", "response", "response_async"),
    "llama_index": ("call", "acall", "__call__"),
    "qwen_agent": ("call",),
}
# By the name of a toolkit's base, the text in which a subclass names the methods that are tools.
TOOLKITS = {
    "Toolkit": r"self\.([a-z]\w*)\s*[,)\]]",
    "BaseToolSpec": r"spec_functions\b[^=\n]*=\s*(\[[^\]]*)",
}


def _is_injected(tool: Declared, parameter: Parameter, index: int) -> bool:
    if tool.is_class:  # Its method gets all the arguments in one.
        return index > 0
    offered = tool.option("properties")  # Those of its schema, where that is written by hand.
    if isinstance(offered, dict) and not parameter.is_variadic:
        return parameter.name not in offered
    if any(last_name(mark.node) in _INJECTORS for mark in parameter.type.metadata):
        return True
    return parameter.name in _INJECTED or parameter.name.startswith("__")


DIALECT = Dialect(
    name="other",
    title="the framework",
    packages=tuple(_PACKAGES.split()),
    makers=tuple(_MAKERS.split()),
    hosts=("Agent", "AssistantAgent", "ConversableAgent"),
    host_methods=("tool", "register_for_llm"),
    is_injected=_is_injected,
    type_problem=lambda tool, type_: None,
)
