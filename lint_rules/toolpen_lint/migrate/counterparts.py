"""Which of smolagents' names toolpen has, and what to do about the rest."""

from __future__ import annotations

# Each has the same name in toolpen.
PORTED = frozenset(
    {"tool", "Tool", "CodeAgent", "ToolCallingAgent", "MCPClient"}
    | {"DuckDuckGoSearchTool", "WebSearchTool", "VisitWebpageTool"}
    | {"OpenAIModel", "OpenAIServerModel", "LiteLLMModel", "InferenceClientModel", "HfApiModel"}
    | {
        "ActionStep",
        "FinalAnswerStep",
        "TaskStep",
        "RunResult",
        "LogLevel",
        "AgentError",
        "AgentMaxStepsError",
    }
)
SUBMODULES = frozenset(
    {"agents", "default_tools", "mcp_client", "memory", "models", "monitoring", "tools", "utils"}
)
AGENTS = frozenset({"CodeAgent", "ToolCallingAgent"})
MODELS = frozenset(name for name in PORTED if name.endswith("Model"))

_SERVE = "Serve the model with an OpenAI-compatible server, and use `OpenAIModel`."
_LITELLM = "Use `LiteLLMModel`."
_KEEP = "A toolpen agent takes it as it is, while smolagents stays installed."
_EXECUTOR = "Use `open_executor`, or an agent's `executor_type`."
ADVICE = {
    **dict.fromkeys(("TransformersModel", "VLLMModel", "MLXModel"), _SERVE),
    **dict.fromkeys(("AzureOpenAIModel", "AzureOpenAIServerModel", "LiteLLMRouterModel"), _LITELLM),
    **dict.fromkeys(("AmazonBedrockModel", "AmazonBedrockServerModel"), _LITELLM),
    **dict.fromkeys(
        ("GoogleSearchTool", "ApiWebSearchTool", "WikipediaSearchTool", "SpeechToTextTool"), _KEEP
    ),
    **dict.fromkeys(("UserInputTool", "PipelineTool", "load_tool"), _KEEP),
    **dict.fromkeys(
        ("LocalPythonExecutor", "DockerExecutor", "E2BExecutor", "ModalExecutor"), _EXECUTOR
    ),
    "PythonInterpreterTool": "Use a `CodeAgent`, which runs the code in a cell.",
    "FinalAnswerTool": "Remove it: every agent has `final_answer`.",
    "ToolCollection": "Use `MCPClient` or `load_pack`.",
    "GradioUI": "Build the page on `agent.run(task, stream=True)`.",
    "MultiStepAgent": "Use `CodeAgent` or `ToolCallingAgent`.",
    "PlanningStep": "There are no planning steps.",
    **dict.fromkeys(
        (
            "Model",
            "ApiModel",
            "ChatMessage",
            "MessageRole",
            "AgentImage",
            "AgentAudio",
            "AgentText",
        ),
        "",
    ),
}

_PROMPT = "Add to the prompt with `instructions`."
AGENT_ARGUMENTS = {
    "planning_interval": "Ask for a plan in `instructions`.",
    "prompt_templates": _PROMPT,
    "system_prompt": _PROMPT,
    "logger": "Use `verbosity_level` or `step_callbacks`.",
    "executor": "Use `executor_type` and `executor_kwargs`.",
    "provide_run_summary": "Read the managed agent's `logs`.",
    "code_block_tags": "Remove it: fences, <code> tags and bare code are all understood.",
    "grammar": "Use `structured=True`.",
}
MODEL_ARGUMENTS = dict.fromkeys(
    ("custom_role_conversions", "tool_name_key", "tool_arguments_key"), "Remove it."
)
EXECUTORS = ("modal", "blaxel", "wasm")
"""Those of smolagents that toolpen lacks."""

_PACK = "Share tools as a pack, with `toolpen build` and `toolpen publish`."
METHODS = {
    **dict.fromkeys(
        ("push_to_hub", "save", "to_dict", "from_hub", "from_dict", "from_code", "from_folder"),
        _PACK,
    ),
    **dict.fromkeys(
        ("from_space", "from_gradio"),
        "Call it on smolagents' own `Tool`: toolpen's agents take the result.",
    ),
    "from_langchain": "Give the LangChain tool to the agent as it is.",
    "visualize": "Read `agent.tools`.",
}
# Class attributes that mean nothing to smolagents, and something to toolpen.
RESERVED = frozenset(
    {
        "timeout",
        "approval",
        "read_only",
        "destructive",
        "idempotent",
        "open_world",
        "spec",
        "invoke",
    }
)
