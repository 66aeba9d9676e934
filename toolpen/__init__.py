"""Write, lint, test and pack tools for LLM agents, and run them behind walls that hold.

Each name is imported on first use, so that `import toolpen` costs next to nothing.
"""

from toolpen_sdk import __version__ as __version__

TYPE_CHECKING = False  # Importing it from `typing` would triple the cost of starting.
if TYPE_CHECKING:
    from toolpen_runtime.agents.code import CodeAgent as CodeAgent
    from toolpen_runtime.agents.errors import AgentError as AgentError
    from toolpen_runtime.agents.errors import AgentMaxStepsError as AgentMaxStepsError
    from toolpen_runtime.agents.steps import Action as Action
    from toolpen_runtime.agents.steps import ActionStep as ActionStep
    from toolpen_runtime.agents.steps import FinalAnswerStep as FinalAnswerStep
    from toolpen_runtime.agents.steps import LogLevel as LogLevel
    from toolpen_runtime.agents.steps import PlanningStep as PlanningStep
    from toolpen_runtime.agents.steps import RunResult as RunResult
    from toolpen_runtime.agents.steps import TaskStep as TaskStep
    from toolpen_runtime.agents.steps import TextDelta as TextDelta
    from toolpen_runtime.agents.tool_calling import ToolCallingAgent as ToolCallingAgent
    from toolpen_runtime.executors.pool import CellPool as CellPool
    from toolpen_runtime.mcp.client import MCPClient as MCPClient
    from toolpen_runtime.models.anthropic import AnthropicModel as AnthropicModel
    from toolpen_runtime.models.base import Model as Model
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
else:
    from toolpen_sdk.public_names import lazy_names

    __getattr__, __dir__ = lazy_names(globals())
