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
        "Model",
        "PlanningStep",
    }
)
SUBMODULES = frozenset(
    {"agents", "default_tools", "mcp_client", "memory", "models", "monitoring", "tools", "utils"}
)
AGENTS = frozenset({"CodeAgent", "ToolCallingAgent"})
MODELS = frozenset(name for name in PORTED if name.endswith("Model")) - {"Model"}

_PROMPT = "Add to the prompt with `instructions`."
AGENT_ARGUMENTS = {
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
