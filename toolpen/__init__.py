"""Write, lint, test and pack tools for LLM agents, and run them behind walls that hold.

Each name is imported on first use, so that `import toolpen` costs next to nothing.
"""

from toolpen_sdk import __version__ as __version__

TYPE_CHECKING = (
    False  # Type checkers know the name; importing it from `typing` would triple the start-up cost.
)
if TYPE_CHECKING:
    from toolpen_runtime.agents.code import CodeAgent as CodeAgent
    from toolpen_runtime.agents.errors import AgentError as AgentError
    from toolpen_runtime.agents.errors import AgentMaxStepsError as AgentMaxStepsError
    from toolpen_runtime.agents.steps import Action as Action
    from toolpen_runtime.agents.steps import ActionStep as ActionStep
    from toolpen_runtime.agents.steps import FinalAnswerStep as FinalAnswerStep
    from toolpen_runtime.agents.steps import LogLevel as LogLevel
    from toolpen_runtime.agents.steps import RunResult as RunResult
    from toolpen_runtime.agents.steps import TaskStep as TaskStep
    from toolpen_runtime.agents.steps import TextDelta as TextDelta
    from toolpen_runtime.agents.tool_calling import ToolCallingAgent as ToolCallingAgent
    from toolpen_runtime.executors.pool import CellPool as CellPool
    from toolpen_runtime.mcp.client import MCPClient as MCPClient
    from toolpen_runtime.models.anthropic import AnthropicModel as AnthropicModel
    from toolpen_runtime.models.errors import ModelError as ModelError
    from toolpen_runtime.models.huggingface import HfApiModel as HfApiModel
    from toolpen_runtime.models.huggingface import InferenceClientModel as InferenceClientModel
    from toolpen_runtime.models.litellm import LiteLLMModel as LiteLLMModel
    from toolpen_runtime.models.openai import OpenAIModel as OpenAIModel
    from toolpen_runtime.models.openai import OpenAIServerModel as OpenAIServerModel
    from toolpen_runtime.packs.loading import load_pack as load_pack
    from toolpen_runtime.session.session import open_executor as open_executor
    from toolpen_runtime.web.search import DuckDuckGoSearchTool as DuckDuckGoSearchTool
    from toolpen_runtime.web.search import WebSearchTool as WebSearchTool
    from toolpen_runtime.web.visit import VisitWebpageTool as VisitWebpageTool
    from toolpen_sdk.decorator import tool as tool
    from toolpen_sdk.errors import ExecutorError as ExecutorError
    from toolpen_sdk.errors import GrantError as GrantError
    from toolpen_sdk.errors import PackError as PackError
    from toolpen_sdk.errors import PoolFullError as PoolFullError
    from toolpen_sdk.errors import ToolArgumentError as ToolArgumentError
    from toolpen_sdk.errors import ToolDefinitionError as ToolDefinitionError
    from toolpen_sdk.errors import ToolError as ToolError
    from toolpen_sdk.errors import ToolpenError as ToolpenError
    from toolpen_sdk.errors import ToolResultError as ToolResultError
    from toolpen_sdk.tool import Tool as Tool

_HOMES = {
    "Action": "toolpen_runtime.agents.steps",
    "ActionStep": "toolpen_runtime.agents.steps",
    "AgentError": "toolpen_runtime.agents.errors",
    "AgentMaxStepsError": "toolpen_runtime.agents.errors",
    "AnthropicModel": "toolpen_runtime.models.anthropic",
    "CellPool": "toolpen_runtime.executors.pool",
    "CodeAgent": "toolpen_runtime.agents.code",
    "DuckDuckGoSearchTool": "toolpen_runtime.web.search",
    "ExecutorError": "toolpen_sdk.errors",
    "FinalAnswerStep": "toolpen_runtime.agents.steps",
    "GrantError": "toolpen_sdk.errors",
    "HfApiModel": "toolpen_runtime.models.huggingface",
    "InferenceClientModel": "toolpen_runtime.models.huggingface",
    "LiteLLMModel": "toolpen_runtime.models.litellm",
    "LogLevel": "toolpen_runtime.agents.steps",
    "MCPClient": "toolpen_runtime.mcp.client",
    "ModelError": "toolpen_runtime.models.errors",
    "OpenAIModel": "toolpen_runtime.models.openai",
    "OpenAIServerModel": "toolpen_runtime.models.openai",
    "PackError": "toolpen_sdk.errors",
    "PoolFullError": "toolpen_sdk.errors",
    "RunResult": "toolpen_runtime.agents.steps",
    "TaskStep": "toolpen_runtime.agents.steps",
    "TextDelta": "toolpen_runtime.agents.steps",
    "Tool": "toolpen_sdk.tool",
    "ToolArgumentError": "toolpen_sdk.errors",
    "ToolCallingAgent": "toolpen_runtime.agents.tool_calling",
    "ToolDefinitionError": "toolpen_sdk.errors",
    "ToolError": "toolpen_sdk.errors",
    "ToolResultError": "toolpen_sdk.errors",
    "ToolpenError": "toolpen_sdk.errors",
    "VisitWebpageTool": "toolpen_runtime.web.visit",
    "WebSearchTool": "toolpen_runtime.web.search",
    "load_pack": "toolpen_runtime.packs.loading",
    "open_executor": "toolpen_runtime.session.session",
    "tool": "toolpen_sdk.decorator",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'toolpen' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(_HOMES[name], fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]
